//! `--verdicts`: what became of each line, in the order of the logs.

use std::io::{self, Write};

use limit_traffic_core::Status;
use limit_traffic_engine::status_name;

/// A byte for each line of each log, since requests are decided in another order than they are printed.
#[derive(Default)]
pub struct Verdicts(Vec<Vec<Option<Status>>>);

impl Verdicts {
    pub fn set(&mut self, log: usize, line: usize, status: Option<Status>) {
        self.0.resize_with(self.0.len().max(log + 1), Vec::new);
        let lines = &mut self.0[log];
        lines.resize(lines.len().max(line + 1), None);
        lines[line] = status;
    }

    /// `lines` says how many each log has. As in an access log, a dash stands where no limit applied.
    pub fn print(&self, lines: &[u64], out: &mut impl Write) -> io::Result<()> {
        let all = lines.iter().enumerate().flat_map(|(log, count)| (0..*count as usize).map(move |line| (log, line)));
        all.map(|(log, line)| *self.0.get(log)?.get(line)?)
            .try_for_each(|it| writeln!(out, "{}", it.map_or("-", status_name)))
    }
}
