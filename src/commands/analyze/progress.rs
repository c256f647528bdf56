//! The progress bar of a long analysis.

use std::io::{self, IsTerminal, Read};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A quicker run shows no bar.
const DELAY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    /// When to show the bar. `None` if it is shown, or never will be.
    due: Option<Instant>,
}

impl Progress {
    pub fn new(total_bytes: Option<u64>) -> anyhow::Result<Self> {
        let template = match total_bytes {
            Some(_) => "{wide_bar} {bytes}/{total_bytes}, {eta} left",
            None => "{spinner} {bytes} read",
        };
        let bar = ProgressBar::with_draw_target(total_bytes, ProgressDrawTarget::hidden())
            .with_style(ProgressStyle::with_template(template)?);
        Ok(Self { bar, due: io::stderr().is_terminal().then(|| Instant::now() + DELAY) })
    }

    pub fn watch<R>(&self, file: R) -> Watched<R> {
        Watched { file, progress: self.clone() }
    }

    pub fn finish(self) {
        self.bar.finish_and_clear();
    }
}

/// A file whose reading moves the bar.
pub struct Watched<R> {
    file: R,
    progress: Progress,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if self.progress.due.take_if(|due| Instant::now() >= *due).is_some() {
            self.progress.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.progress.bar.inc(count as u64);
        Ok(count)
    }
}
