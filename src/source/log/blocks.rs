//! Reads a whole log on every core, with the result that reading it line by line would give.
//!
//! Each block is decoded as if nothing came before it, and the blocks are then counted in order. If one
//! turns out to end in the middle of an entry, the next is decoded again from where that one stopped.
//! The calling thread does all the counting, which keeps the statistics in one core's cache, and decodes
//! when it has nothing to count.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use parking_lot::Mutex;

use crate::analysis::slowlog::{
    Counter, Decoder, LogEvent, LogSettings, Record, Unfinished, last_entry_start,
};

/// How many blocks each thread may have under way, which bounds the memory.
const BLOCKS_PER_THREAD: usize = 8;
/// Reading and counting are done by one thread at a time, so more than this would only wait.
const MAX_THREADS: usize = 8;
/// How much each thread remembers of the commands that it has seen.
const CACHE_BYTES: usize = 4 * 1024 * 1024;

/// How the work is shared out. It never changes the result.
#[derive(Clone, Copy, Debug)]
pub struct Parallelism {
    pub threads: usize,
    pub block_bytes: usize,
}

impl Default for Parallelism {
    fn default() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        // A block of this size is still in the core's cache when it is decoded.
        Self { threads: cores.min(MAX_THREADS), block_bytes: 128 * 1024 }
    }
}

pub struct ReadOutcome {
    pub lines: u64,
    /// What stopped the reading early. Everything before it has been emitted.
    pub error: Option<io::Error>,
}

/// Emits every event of a log, in order.
pub fn read_log(
    reader: impl Read + Send,
    settings: &LogSettings,
    parallelism: Parallelism,
    counter: &mut Counter,
    emit: impl FnMut(&LogEvent),
) -> ReadOutcome {
    counter.start_file();
    let input = Mutex::new(Input {
        reader,
        block_bytes: parallelism.block_bytes,
        tail: Vec::new(),
        next: 0,
        has_ended: false,
        error: None,
    });
    let mut sequencer = Sequencer {
        counter,
        emit,
        carried: Unfinished::default(),
        lines: 0,
        next: 0,
        waiting: BTreeMap::new(),
    };
    let mut worker = Worker::new(settings);
    if let Some(first) = worker.free_block().and_then(|block| worker.read(block, &input)) {
        sequencer.add(first, &mut worker.decoder);
    }
    // A small log ends with its first block, and starts no thread.
    let threads = if input.lock().has_ended { 0 } else { parallelism.threads - 1 };
    let lines = thread::scope(|scope| {
        let (sender, decoded) = mpsc::channel();
        for _ in 0..threads {
            let (thread, input) = (DecoderThread(sender.clone()), &input);
            scope.spawn(move || thread.run(settings, input));
        }
        drop(sender);
        sequencer.run(worker, &input, decoded)
    });
    ReadOutcome { lines, error: input.into_inner().error }
}

struct LogBlock {
    number: u64,
    buffer: Vec<u8>,
    length: usize,
    records: Vec<Record>,
    lines: u64,
    unfinished: Unfinished,
    /// Takes the block back to its thread, once it is counted.
    owner: Sender<LogBlock>,
}

impl LogBlock {
    fn decode(&mut self, decoder: &mut Decoder, after: Unfinished) {
        self.records.clear();
        decoder.swap_unfinished(after);
        decoder.push_bytes(&self.buffer[..self.length], &mut |record| self.records.push(record));
        self.lines = decoder.take_line_count();
        self.unfinished = decoder.swap_unfinished(Unfinished::default());
    }
}

/// What a thread needs to decode.
struct Worker {
    decoder: Decoder,
    free: Vec<LogBlock>,
    returned: Receiver<LogBlock>,
}

impl Worker {
    fn new(settings: &LogSettings) -> Self {
        let (owner, returned) = mpsc::channel();
        let empty = |owner| LogBlock {
            number: 0,
            buffer: Vec::new(),
            length: 0,
            records: Vec::new(),
            lines: 0,
            unfinished: Unfinished::default(),
            owner,
        };
        let free = std::iter::repeat_n(owner, BLOCKS_PER_THREAD).map(empty).collect();
        Self { decoder: Decoder::new(settings, CACHE_BYTES), free, returned }
    }

    /// The block that came back last, which is the likeliest to be in the cache.
    fn free_block(&mut self) -> Option<LogBlock> {
        self.free.extend(self.returned.try_iter());
        self.free.pop()
    }

    /// `None` once the log has ended.
    fn read(&mut self, mut block: LogBlock, input: &Mutex<Input<impl Read>>) -> Option<LogBlock> {
        block.number = input.lock().fill(&mut block)?;
        block.decode(&mut self.decoder, Unfinished::default());
        Some(block)
    }
}

/// A thread that only decodes. It sends `None` if it panics, so that nobody waits for its block.
struct DecoderThread(Sender<Option<LogBlock>>);

impl DecoderThread {
    fn run(self, settings: &LogSettings, input: &Mutex<Input<impl Read>>) {
        let mut worker = Worker::new(settings);
        while let Some(block) = worker.free_block().or_else(|| worker.returned.recv().ok())
            && let Some(block) = worker.read(block, input)
            && self.0.send(Some(block)).is_ok()
        {}
    }
}

impl Drop for DecoderThread {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.send(None).ok();
        }
    }
}

struct Input<R> {
    reader: R,
    block_bytes: usize,
    /// What was read past the end of the last block.
    tail: Vec<u8>,
    next: u64,
    has_ended: bool,
    error: Option<io::Error>,
}

impl<R: Read> Input<R> {
    /// Fills a block and returns its number, or `None` after the last.
    fn fill(&mut self, block: &mut LogBlock) -> Option<u64> {
        if self.has_ended {
            return None;
        }
        if block.buffer.is_empty() {
            block.buffer = vec![0; self.block_bytes];
        }
        let mut filled = self.tail.len();
        block.buffer[..filled].copy_from_slice(&self.tail);
        while filled < self.block_bytes && !self.has_ended {
            match self.reader.read(&mut block.buffer[filled..]) {
                Ok(0) => self.has_ended = true,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.has_ended, self.error) = (true, Some(error)),
            }
        }
        let bytes = &block.buffer[..filled];
        block.length = if self.has_ended { filled } else { last_entry_start(bytes).unwrap_or(filled) };
        bytes[block.length..].clone_into(&mut self.tail);
        self.next += 1;
        Some(self.next - 1)
    }
}

struct Sequencer<'c, F> {
    counter: &'c mut Counter,
    emit: F,
    /// Where the blocks counted so far left off.
    carried: Unfinished,
    lines: u64,
    next: u64,
    /// Blocks that were decoded before their turn.
    waiting: BTreeMap<u64, LogBlock>,
}

impl<F: FnMut(&LogEvent)> Sequencer<'_, F> {
    /// Counts to the end of the log, and returns how many lines it had.
    fn run(
        mut self,
        mut worker: Worker,
        input: &Mutex<Input<impl Read>>,
        decoded: Receiver<Option<LogBlock>>,
    ) -> u64 {
        loop {
            let ready = decoded.try_recv().ok();
            let own = || worker.free_block().and_then(|block| worker.read(block, input)).map(Some);
            let Some(Some(block)) = ready.or_else(own).or_else(|| decoded.recv().ok()) else { break };
            self.add(block, &mut worker.decoder);
        }
        worker.decoder.swap_unfinished(self.carried);
        worker.decoder.finish(&mut |record| (self.emit)(&self.counter.take(record)));
        self.lines + worker.decoder.take_line_count()
    }

    fn add(&mut self, block: LogBlock, decoder: &mut Decoder) {
        self.waiting.insert(block.number, block);
        while let Some(mut block) = self.waiting.remove(&self.next) {
            if !self.carried.is_empty() {
                block.decode(decoder, std::mem::take(&mut self.carried));
            }
            for record in &mut block.records {
                (self.emit)(self.counter.count(record));
            }
            self.carried = std::mem::take(&mut block.unfinished);
            self.lines += block.lines;
            self.next += 1;
            // Its thread may have seen the end of the log, and gone.
            block.owner.clone().send(block).ok();
        }
    }
}
