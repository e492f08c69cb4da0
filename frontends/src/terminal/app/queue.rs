//! Messages that wait for their moment: shown, and taken back.

use omp_engine::state::Queued;
use omp_engine::{Author, Command, Delivery, Seq};

use super::{App, draft};
use crate::terminal::panels::{Item, Picker};
use omp_text::Line;

const MAX_ROWS: usize = 5;

impl App {
    /// Returns to the draft the messages that Esc, a failure or a crash has left in the queue. The newest goes first,
    /// since each is put before the draft.
    pub(super) fn take_back_held(&mut self) {
        let held: Vec<_> =
            self.own_queue().filter(|queued| queued.held).map(|queued| queued.seq).collect();
        held.into_iter().rev().for_each(|seq| self.take_back(seq));
    }

    pub(super) fn edit_queue(&mut self) {
        let item =
            |queued: &Queued| Item::new(&queued.message.text, queued.seq).note(moment(queued));
        let items: Vec<_> = self.own_queue().map(item).collect();
        match items.as_slice() {
            [] => self.hint("no message is waiting"),
            [only] => self.take_back(only.value),
            [.., newest] => {
                let newest = newest.value;
                self.open(
                    Picker::new("Take back", App::take_back).items(items).at(|seq| *seq == newest),
                );
            }
        }
    }

    /// Moves a queued message to the draft once the session has let go of it, so that it cannot also be delivered.
    fn take_back(&mut self, seq: Seq) {
        let Some(queued) = self.own_queue().find(|queued| queued.seq == seq) else {
            return self.hint("that message has gone to the model");
        };
        let (text, held) = (draft::literal(&queued.message.text), queued.held);
        self.send_then(Command::Withdraw { message: seq }, move |app, result| match result {
            Ok(()) => app.draft.prepend(&text),
            Err(_) if held => {}
            Err(error) => app.hint(error.message),
        });
    }

    fn own_queue(&self) -> impl Iterator<Item = &Queued> {
        self.state.queue.iter().filter(|queued| queued.message.author == Author::User)
    }

    pub(super) fn queue_rows(&self) -> Vec<Line> {
        let (theme, columns) = (&self.look.theme, self.size.columns);
        let mut waiting: Vec<_> = self.own_queue().collect();
        waiting.sort_by_key(|queued| queued.delivery == Delivery::FollowUp);
        let row = |queued: &&Queued| {
            let start: String = queued.message.text.chars().take(columns).collect();
            Line::new(moment(queued), theme.muted).padded(12).then(&Line::plain(start))
        };
        let mut rows: Vec<_> = waiting.iter().take(MAX_ROWS).map(row).collect();
        if waiting.len() > MAX_ROWS {
            rows.push(Line::new(format!("and {} more", waiting.len() - MAX_ROWS), theme.muted));
        }
        let edit =
            self.keys.hint("editQueue", "edit").replace("+up ", &format!("+{} ", theme.symbols.up));
        let edit = Line::new(edit, theme.muted);
        let last = rows.pop().map(|row| row.spread(&edit, columns));
        rows.into_iter()
            .chain(last)
            .map(|row| row.truncated(columns, theme.symbols.ellipsis))
            .collect()
    }
}

fn moment(queued: &Queued) -> &'static str {
    match queued.delivery {
        Delivery::Steer => "next step",
        Delivery::FollowUp => "after turn",
    }
}
