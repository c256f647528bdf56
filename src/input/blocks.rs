//! Reads a whole log on every core, with the result that reading it line by line would give.
//!
//! Each block is decoded as if nothing came before it, and the blocks are then counted in order. If one
//! turns out to end in the middle of an entry, the next is decoded again from where that one stopped.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::slowlog::{Counter, Decoder, LogEvent, Record, Settings, Unfinished, last_entry_start};

/// How many blocks each thread may have under way, which bounds the memory.
const BLOCKS_PER_THREAD: usize = 3;
/// Reading and counting are done by one thread at a time, so more than this would only wait.
const MAX_THREADS: usize = 16;

/// How the work is shared out. It never changes the result.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    pub threads: usize,
    pub block_bytes: usize,
}

impl Default for Split {
    fn default() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        // A block of this size is still in the core's cache when it is decoded.
        Self { threads: cores.min(MAX_THREADS), block_bytes: 256 * 1024 }
    }
}

pub struct Outcome {
    pub lines: u64,
    /// What stopped the reading early. Everything before it has been emitted.
    pub error: Option<io::Error>,
}

/// Emits every event of a log, in order.
pub fn read_log(
    reader: impl Read + Send,
    settings: &Settings,
    split: Split,
    counter: &mut Counter,
    emit: impl FnMut(&LogEvent) + Send,
) -> Outcome {
    counter.start_file();
    let source = Source {
        reader,
        block_bytes: split.block_bytes,
        tail: Vec::new(),
        next: 0,
        has_ended: false,
        error: None,
    };
    let order =
        Order { counter, emit, carried: Unfinished::default(), lines: 0, next: 0, waiting: BTreeMap::new() };
    let spare = (0..split.threads * BLOCKS_PER_THREAD).map(|_| Block::default()).collect();
    let shared = Shared {
        source: Mutex::new(source),
        order: Mutex::new(order),
        spare: Mutex::new(Some(spare)),
        freed: Condvar::new(),
    };
    let mut decoder = Decoder::new(settings);
    // Most small logs end with their first block, and start no thread.
    if shared.read_block(&mut decoder) {
        thread::scope(|scope| {
            for _ in 1..split.threads {
                scope.spawn(|| shared.work(&mut Decoder::new(settings)));
            }
            shared.work(&mut decoder);
        });
    }
    let Order { counter, mut emit, carried, lines, .. } = shared.order.into_inner();
    decoder.swap_unfinished(carried);
    decoder.finish(&mut |record| emit(&counter.count(record)));
    Outcome { lines: lines + decoder.take_line_count(), error: shared.source.into_inner().error }
}

#[derive(Default)]
struct Block {
    buffer: Vec<u8>,
    length: usize,
    records: Vec<Record>,
    lines: u64,
    unfinished: Unfinished,
}

impl Block {
    fn decode(&mut self, decoder: &mut Decoder, after: Unfinished) {
        self.records.clear();
        decoder.swap_unfinished(after);
        decoder.push_bytes(&self.buffer[..self.length], &mut |record| self.records.push(record));
        self.lines = decoder.take_line_count();
        self.unfinished = decoder.swap_unfinished(Unfinished::default());
    }
}

struct Source<R> {
    reader: R,
    block_bytes: usize,
    /// What was read past the end of the last block.
    tail: Vec<u8>,
    next: u64,
    has_ended: bool,
    error: Option<io::Error>,
}

impl<R: Read> Source<R> {
    /// Fills a block and returns its number, or `None` after the last.
    fn fill(&mut self, block: &mut Block) -> Option<u64> {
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

struct Order<'c, F> {
    counter: &'c mut Counter,
    emit: F,
    /// Where the blocks counted so far left off.
    carried: Unfinished,
    lines: u64,
    next: u64,
    /// Blocks that were decoded before their turn.
    waiting: BTreeMap<u64, Block>,
}

struct Shared<'c, R, F> {
    source: Mutex<Source<R>>,
    order: Mutex<Order<'c, F>>,
    /// `None` once a thread has stopped, so that no other waits for a block that it may have held.
    spare: Mutex<Option<Vec<Block>>>,
    freed: Condvar,
}

impl<R: Read, F: FnMut(&LogEvent)> Shared<'_, R, F> {
    fn work(&self, decoder: &mut Decoder) {
        struct Stop<'s>(&'s Mutex<Option<Vec<Block>>>, &'s Condvar);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                *self.0.lock() = None;
                self.1.notify_all();
            }
        }
        let _stop = Stop(&self.spare, &self.freed);
        while self.read_block(decoder) {}
    }

    /// Whether there is more to read.
    fn read_block(&self, decoder: &mut Decoder) -> bool {
        let Some(mut block) = self.take_spare() else { return false };
        let (number, has_ended) = {
            let mut source = self.source.lock();
            (source.fill(&mut block), source.has_ended)
        };
        let Some(number) = number else { return false };
        block.decode(decoder, Unfinished::default());

        let order = &mut *self.order.lock();
        order.waiting.insert(number, block);
        while let Some(mut block) = order.waiting.remove(&order.next) {
            if !order.carried.is_empty() {
                block.decode(decoder, std::mem::take(&mut order.carried));
            }
            for record in block.records.drain(..) {
                (order.emit)(&order.counter.count(record));
            }
            order.carried = std::mem::take(&mut block.unfinished);
            order.lines += block.lines;
            order.next += 1;
            if let Some(spare) = &mut *self.spare.lock() {
                spare.push(block);
            }
            self.freed.notify_one();
        }
        !has_ended
    }

    fn take_spare(&self) -> Option<Block> {
        let mut spare = self.spare.lock();
        self.freed.wait_while(&mut spare, |spare| spare.as_ref().is_some_and(Vec::is_empty));
        spare.as_mut()?.pop()
    }
}
