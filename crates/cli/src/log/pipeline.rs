//! Reading all logs as one. A thread reads chunks, one on each core parses them, and the caller's gets the requests.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use limit_traffic_core::{Nanos, Period};
use parking_lot::Mutex;

use super::batch::{Batch, Interpreter, lines};
use super::choose::choose;
use super::format::Format;
use super::line::{Flaw, LineReader, trimmed};
use super::order::{Arrival, Order};
use super::source::Source;
use super::span::Span;
use super::summary::Summary;
use crate::arguments::Logs;
use crate::conf::Outline;

/// The lines of each log by which its format is chosen.
const SAMPLE_LINES: usize = 200;
/// The lines by which a chunk's time is judged, so that one with a wrong time decides nothing.
const LINES_FOR_TIME: usize = 3;
const END_OF_TIME: Nanos = Nanos(u64::MAX);

struct OpenLog {
    /// Its place on the command line.
    number: usize,
    source: Source,
    /// The chunk to send next.
    next: Vec<u8>,
    /// Its lines that have yet to be sent were written about then, or later.
    reached: Nanos,
}

pub struct OpenLogs {
    pub format: Format,
    /// Whether any of them begins with a time that has no fraction of a second.
    pub has_whole_seconds: bool,
    /// The earliest first.
    logs: Vec<OpenLog>,
    lookahead: Period,
    progress: ProgressBar,
}

struct Job<I: Interpreter> {
    source: usize,
    text: Vec<u8>,
    done: SyncSender<Batch<I>>,
}

/// A batch that is being parsed, with the rank of its log, and the time that all logs have reached with it.
type Promised<I> = (Receiver<Batch<I>>, usize, Nanos);

impl OpenLogs {
    /// `outline` may declare their format.
    pub fn open(arguments: &Logs, outline: &Outline) -> Result<Self> {
        let progress = ProgressBar::new(0).with_finish(indicatif::ProgressFinish::AndClear);
        let paths = if arguments.files.is_empty() { &[PathBuf::from("-")][..] } else { &arguments.files };
        let open = |(number, path): (usize, &PathBuf)| {
            let mut source = Source::open(path, &progress)?;
            // The first chunk may be one line that is too long, which tells neither a format nor a time.
            let next = [source.next_chunk()?, source.next_chunk()?].concat();
            Ok(OpenLog { number, next, source, reached: Nanos::ZERO })
        };
        let mut logs = paths.iter().enumerate().map(open).collect::<Result<Vec<_>>>()?;
        let heads = logs.iter().flat_map(|log| lines(&log.next).take(SAMPLE_LINES).map(|line| line.of(&log.next)));
        let sample: Vec<_> = heads.filter(|line| !line.is_empty()).collect();
        let format = choose(arguments.format.as_deref(), outline, &sample)?;
        let mut reader = LineReader::new(&format);
        let has_whole_seconds =
            sample.iter().any(|line| reader.read(line).is_ok_and(|line| line.moment.is_whole_second));

        for log in &mut logs {
            log.reached = earliest(&format, &log.next, lines(&log.next)).unwrap_or_default();
        }
        logs.sort_by(|one, other| (one.reached, &one.source.name).cmp(&(other.reached, &other.source.name)));
        let template =
            if progress.length() == Some(0) { "{spinner} {bytes} read" } else { "{wide_bar} {percent}%, {eta} left" };
        progress.set_style(ProgressStyle::with_template(template)?);
        Ok(Self { format, has_whole_seconds, logs, lookahead: arguments.lookahead, progress })
    }

    /// Gives `each` every request, in order of arrival.
    pub fn read<I: Interpreter>(&mut self, interpreter: &I, mut each: impl FnMut(Arrival<'_, I>)) -> Result<Summary> {
        let (format, lookahead, logs) = (&self.format, self.lookahead.length(), &mut self.logs);
        let mut names = vec![String::new(); logs.len()];
        logs.iter().for_each(|log| names[log.number].clone_from(&log.source.name));
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let ((job_sender, jobs), (promise_sender, promises)) = (sync_channel(cores), sync_channel(4 * cores));
        let jobs = Mutex::new(jobs);

        let mut summary = Summary::new(&format.name, names.len());
        thread::scope(|scope| {
            let reader = scope.spawn(move || send_chunks(logs, format, &job_sender, &promise_sender));
            for _ in 0..cores {
                scope.spawn(|| {
                    let next_job = || jobs.lock().recv();
                    while let Ok(Job { source, text, done }) = next_job() {
                        let _ = done.send(Batch::parse(source, text, format, lookahead, interpreter));
                    }
                });
            }
            receive(promises, &names, lookahead, &mut summary, &mut each);
            reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        self.progress.finish_and_clear();
        if summary.requests == 0 {
            let reasons = summary.notes(self.lookahead).into_iter().map(|note| format!("\n{note}"));
            bail!("the log has no request in the format \"{}\"{}", format.name, reasons.collect::<String>());
        }
        Ok(summary)
    }
}

/// The earliest time among the first few of these lines that have one.
fn earliest(format: &Format, text: &[u8], lines: impl Iterator<Item = Span>) -> Option<Nanos> {
    let mut reader = LineReader::new(format);
    lines.filter_map(|line| Some(reader.read(line.of(text)).ok()?.moment.unix)).take(LINES_FOR_TIME).min()
}

/// Always reads on in the log that is furthest behind.
fn send_chunks<I: Interpreter>(
    logs: &mut [OpenLog],
    format: &Format,
    jobs: &SyncSender<Job<I>>,
    promises: &SyncSender<Promised<I>>,
) -> Result<()> {
    let unfinished = |log: &OpenLog| (!log.next.is_empty()).then_some(log.reached);
    while let Some((_, rank)) = logs.iter().zip(0..).filter_map(|(log, rank)| Some((unfinished(log)?, rank))).min() {
        let log: &mut OpenLog = &mut logs[rank];
        let (source, text) = (log.number, std::mem::replace(&mut log.next, log.source.next_chunk()?));
        let mut end = text.len();
        let from_last = memchr::memrchr_iter(b'\n', &text)
            .map(|at| trimmed(&text, Span::new(at + 1, std::mem::replace(&mut end, at))));
        log.reached = earliest(format, &text, from_last).unwrap_or(log.reached);

        let (reached, (done, batch)) =
            (logs.iter().filter_map(unfinished).min().unwrap_or(END_OF_TIME), sync_channel(1));
        if jobs.send(Job { source, text, done }).is_err() || promises.send((batch, rank, reached)).is_err() {
            break;
        }
    }
    Ok(())
}

fn receive<I: Interpreter>(
    promises: Receiver<Promised<I>>,
    names: &[String],
    lookahead: Nanos,
    summary: &mut Summary,
    each: &mut impl FnMut(Arrival<'_, I>),
) {
    let (mut order, mut period) = (Order::new(), None);
    for (batch, rank, reached) in promises {
        // The thread that was to parse it has panicked, which ends the program.
        let Ok(mut batch) = batch.recv() else { return };
        batch.lines_before = summary.lines[batch.source];
        summary.lines[batch.source] += u64::from(batch.lines);
        summary.long_requests += batch.long_requests;
        let batch = Rc::new(batch);
        let mut skip = |number: u32, line: Span, flaw| {
            summary.skip(flaw, &names[batch.source], batch.lines_before + u64::from(number), line.of(&batch.text));
        };
        batch.flawed.iter().for_each(|(number, line, flaw)| skip(*number, *line, *flaw));
        order.add(&batch, rank, |entry| skip(entry.number, entry.line, Flaw::OutOfOrder));
        // A request may be logged a moment after one that ended later.
        order.release(reached - lookahead - Nanos::from_secs(2), &mut |arrival| {
            summary.requests += 1;
            summary.whole_seconds |= arrival.entry.is_whole_second;
            period.get_or_insert([arrival.time; 2])[1] = arrival.time;
            each(arrival);
        });
    }
    period.inspect(|[first, last]| summary.set_period(*first, *last));
}
