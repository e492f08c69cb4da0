// An editor on the official SDK, which checks each message against the protocol's schema. It prints what it saw.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { PROTOCOL_VERSION, client, methods, ndJsonStream } from "@agentclientprotocol/sdk";

const { session } = methods.agent;
const folder = { cwd: process.cwd(), mcpServers: [] };

async function withOmp(work) {
  const omp = spawn(process.argv[2], ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(omp, "exit");
  const seen = { updates: [], questions: [], stops: [], written: [], onUpdate() {} };
  await client({ name: "editor" })
    .onNotification(methods.client.session.update, ({ params }) => {
      seen.updates.push(params.update);
      seen.onUpdate(params.update);
    })
    .onRequest(methods.client.session.requestPermission, ({ params }) => {
      seen.questions.push(params);
      const { optionId } = params.options.find((option) => option.kind === "allow_once");
      return { outcome: { outcome: "selected", optionId } };
    })
    .onRequest(methods.client.fs.writeTextFile, ({ params }) => {
      seen.written.push(params.content);
      writeFileSync(params.path, params.content);
      return {};
    })
    .connectWith(ndJsonStream(Writable.toWeb(omp.stdin), Readable.toWeb(omp.stdout)), async (agent) => {
      const clientCapabilities = { fs: { writeTextFile: true } };
      await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION, clientCapabilities });
      const prompt = async (sessionId, text) => {
        const result = await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text }] });
        seen.stops.push(result.stopReason);
      };
      await work(agent, seen, prompt);
    });
  omp.stdin.end();
  [seen.exit] = await exited;
  return seen;
}

let sessionId;
const first = await withOmp(async (agent, seen, prompt) => {
  ({ sessionId } = await agent.request(session.new, folder));
  await agent.request(session.setMode, { sessionId, modeId: "always-ask" });
  await prompt(sessionId, "write a note");
  seen.onUpdate = (update) => {
    if (update.sessionUpdate === "agent_message_chunk") agent.notify(session.cancel, { sessionId });
  };
  await prompt(sessionId, "tell a long story");
});
const second = await withOmp(async (agent, seen, prompt) => {
  await agent.request(session.load, { sessionId, ...folder });
  await prompt(sessionId, "what did you write?");
});
console.log(JSON.stringify({ first, second }));
