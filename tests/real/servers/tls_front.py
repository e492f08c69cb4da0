"""tls_front.py CERTIFICATE KEY PORT: serve TLS on a free port, for the plain server on PORT."""

import asyncio
import ssl
import sys


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while chunk := await source.read(1 << 16):
        sink.write(chunk)
    sink.close()


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    plain_reader, plain_writer = await asyncio.open_connection("127.0.0.1", sys.argv[3])
    await asyncio.gather(copy(reader, plain_writer), copy(plain_reader, writer))


async def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    server = await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context)
    print(f'{{"type": "listening", "port": {server.sockets[0].getsockname()[1]}}}', flush=True)
    await server.serve_forever()


asyncio.run(main())
