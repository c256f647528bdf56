use std::fs::File;
use std::io::{Seek, Write};

use proptest::prelude::*;

use super::*;

/// Collects whole lines as a log reader would.
#[derive(Default)]
struct Lines {
    whole: Vec<String>,
    partial: Vec<u8>,
    mark: Option<FileMark>,
    gaps: usize,
}

impl Lines {
    fn drain(&mut self, tail: &mut Tail) {
        while tail.read(&mut |piece| self.take(&piece)).unwrap() {}
    }

    /// As after a kill: only the mark is left.
    fn restart(&mut self, path: &Path) -> Tail {
        self.partial.clear();
        Tail::new(path.to_owned(), Start::At(self.mark.unwrap()))
    }

    fn take(&mut self, piece: &Piece<'_>) {
        let text = match *piece {
            Piece::Text(text, mark) => {
                self.mark = Some(mark);
                text
            }
            Piece::Replayed(text) => text.rsplit(|byte| *byte == b'\n').next().unwrap(),
            Piece::Break => return self.partial.clear(),
            Piece::Gap => return self.gaps += 1,
        };
        for byte in text.iter().filter(|byte| **byte != 0) {
            match byte {
                b'\n' => self.whole.push(String::from_utf8(std::mem::take(&mut self.partial)).unwrap()),
                _ => self.partial.push(*byte),
            }
        }
    }
}

#[derive(Clone, Debug)]
enum Step {
    Write { padding: usize, looked_at_halfway: bool },
    Poll,
    Rename,
    RenameAndCreate,
    Reopen,
    TruncateAndAppend,
    TruncateLeavingHole,
    Delete,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (0..3000_usize, any::<bool>()).prop_map(|(padding, looked_at_halfway)| Step::Write { padding, looked_at_halfway }),
        3 => Just(Step::Poll),
        2 => Just(Step::Reopen),
        4 => prop::sample::select(&[Step::Rename, Step::RenameAndCreate, Step::TruncateAndAppend, Step::TruncateLeavingHole, Step::Delete][..]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_line_arrives_once_and_in_order(steps in prop::collection::vec(step(), 1..60)) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mongod.log");
        let mut server = File::create(&path).unwrap();
        let mut writes_to_path = true;
        let mut tail = Tail::new(path.clone(), Start::NearEnd(1 << 20));
        let (mut seen, mut written) = (Lines::default(), Vec::new());
        for (number, step) in steps.into_iter().enumerate() {
            // The model assumes one poll between two rotations, and that truncation destroys nothing unread.
            if !matches!(step, Step::Write { .. } | Step::Reopen) {
                seen.drain(&mut tail);
            }
            match step {
                Step::Write { padding, looked_at_halfway } => {
                    written.push(format!("line {number} {}", "x".repeat(padding)));
                    let line = format!("{}\n", written.last().unwrap());
                    let (first, second) = line.as_bytes().split_at(line.len() / 2);
                    server.write_all(first).unwrap();
                    if looked_at_halfway {
                        seen.drain(&mut tail);
                    }
                    server.write_all(second).unwrap();
                }
                Step::Rename | Step::RenameAndCreate | Step::Delete if writes_to_path => {
                    writes_to_path = false;
                    match step {
                        Step::Delete => std::fs::remove_file(&path).unwrap(),
                        _ => std::fs::rename(&path, folder.path().join(format!("old.{number}"))).unwrap(),
                    }
                    if matches!(step, Step::RenameAndCreate) {
                        File::create(&path).unwrap();
                    }
                }
                Step::Reopen if !writes_to_path => (server, writes_to_path) = (File::create(&path).unwrap(), true),
                Step::TruncateAndAppend => {
                    server.set_len(0).unwrap();
                    server.rewind().unwrap();
                }
                Step::TruncateLeavingHole => server.set_len(0).unwrap(),
                _ => {}
            }
            // A file that is rotated away while still empty cannot be known to have been the log.
            if matches!(step, Step::Reopen) && server.metadata().unwrap().len() == 0 {
                written.push(format!("reopened {number}"));
                writeln!(server, "{}", written.last().unwrap()).unwrap();
            }
        }
        seen.drain(&mut tail);
        prop_assert_eq!(seen.whole, written);
    }
}

#[test]
fn a_long_file_is_entered_at_a_line_near_its_end() {
    for utf16 in [false, true] {
        let text: String = (0..100).map(|number| format!("上 {number:03}\n")).collect();
        let bytes = if utf16 {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else {
            text.into_bytes()
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &bytes).unwrap();
        let mut seen = Lines::default();
        seen.drain(&mut Tail::new(file.path().to_owned(), Start::NearEnd(bytes.len() as u64 / 40)));
        assert_eq!(seen.whole, ["上 098", "上 099"]);
    }
}

/// How a log is rotated while nobody follows it.
#[derive(Clone, Copy, Debug)]
enum Rotation {
    Rename,
    CopyAndTruncate,
    Compress,
}

fn rotate(path: &Path, rotation: Rotation, number: usize, time: std::time::SystemTime) {
    let mut copy = path.with_added_extension(number.to_string());
    match rotation {
        Rotation::Rename => std::fs::rename(path, &copy).unwrap(),
        Rotation::CopyAndTruncate => _ = std::fs::copy(path, &copy).unwrap(),
        Rotation::Compress => {
            copy.add_extension("gz");
            let mut packer = flate2::write::GzEncoder::new(File::create(&copy).unwrap(), Default::default());
            packer.write_all(&std::fs::read(path).unwrap()).unwrap();
            packer.finish().unwrap();
            std::fs::remove_file(path).unwrap();
        }
    }
    File::open(copy).unwrap().set_modified(time).unwrap();
    File::create(path).unwrap().set_modified(time).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]

    /// Each round writes, may rotate, and then runs a new follower that is killed after so many reads.
    #[test]
    fn every_line_arrives_once_across_restarts(
        rounds in prop::collection::vec((
            1..300_usize,
            prop::option::of(prop::sample::select(&[Rotation::Rename, Rotation::CopyAndTruncate, Rotation::Compress][..])),
            0..6_usize,
        ), 1..12),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mongod.log");
        File::create(&path).unwrap();
        let (mut seen, mut written) = (Lines::default(), Vec::new());
        seen.drain(&mut Tail::new(path.clone(), Start::NearEnd(1 << 20)));
        let start = std::time::SystemTime::now();
        for (round, (lines, rotation, reads)) in rounds.into_iter().enumerate() {
            let mut server = File::options().append(true).open(&path).unwrap();
            for line in 0..lines {
                written.push(format!("{round}.{line} {}", "x".repeat(line % 40 * 100)));
                writeln!(server, "{}", written.last().unwrap()).unwrap();
            }
            let time = start + std::time::Duration::from_secs(round as u64 + 1);
            server.set_modified(time).unwrap();
            rotation.into_iter().for_each(|rotation| rotate(&path, rotation, 99 - round, time));
            let mut tail = seen.restart(&path);
            (0..reads).for_each(|_| _ = tail.read(&mut |piece| seen.take(&piece)).unwrap());
        }
        let mut tail = seen.restart(&path);
        seen.drain(&mut tail);
        prop_assert!(seen.whole == written && seen.gaps == 0, "{} of {} lines, {} gaps", seen.whole.len(), written.len(), seen.gaps);
    }
}

#[test]
fn a_renamed_file_that_is_still_written_to_is_followed_and_a_destroyed_one_is_a_gap() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mongod.log");
    let (mut server, mut seen) = (File::create(&path).unwrap(), Lines::default());
    write!(server, "one\ntw").unwrap();
    seen.drain(&mut Tail::new(path.clone(), Start::NearEnd(100)));
    rotate(&path, Rotation::Rename, 1, std::time::SystemTime::now());
    let mut tail = seen.restart(&path);
    seen.drain(&mut tail);
    writeln!(server, "o").unwrap();
    seen.drain(&mut tail);
    assert_eq!((seen.whole.join(" "), seen.gaps), ("one two".to_owned(), 0));

    std::fs::remove_file(folder.path().join("mongod.log.1")).unwrap();
    std::fs::write(&path, "the fourth\n").unwrap();
    let mut tail = seen.restart(&path);
    seen.drain(&mut tail);
    assert_eq!((seen.whole.join(" "), seen.gaps), ("one two the fourth".to_owned(), 1));
}

#[test]
fn a_truncation_that_is_seen_before_its_time_does_not_bring_the_copy_back() {
    for restarts in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("mongod.log");
        let mut server = Writer { file, time: std::time::SystemTime::now(), written: Vec::new() };
        server.append(&"\0".repeat(2000));
        server.log(3);
        let (mut tail, mut seen) =
            (Tail::new(server.file.clone(), Start::NearEnd(1 << 20)), Lines::default());
        seen.drain(&mut tail);
        let (before, copied) = (server.time, server.tick());
        rotate(&server.file, Rotation::CopyAndTruncate, 1, copied);
        File::open(&server.file).unwrap().set_modified(before).unwrap();
        seen.drain(&mut tail);
        if restarts {
            tail = seen.restart(&server.file);
        }
        server.log(1);
        seen.drain(&mut tail);
        assert_eq!((seen.whole, seen.gaps), (server.written, 0));
    }
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Write(usize),
    /// So many reads, which may leave the follower behind.
    Read(usize),
    Rotate(Rotation),
    Backup,
    Restart,
    /// New content on the same inode, over a line that was never read.
    Overwrite,
    /// A copy takes the log's place, and the server goes on in it.
    Swap,
    /// The link leads nowhere for a while, and then to a new file.
    Repoint,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        4 => (1..200_usize).prop_map(Event::Write),
        3 => (1..5_usize).prop_map(Event::Read),
        4 => prop::sample::select(&[Rotation::Rename, Rotation::CopyAndTruncate, Rotation::Compress][..]).prop_map(Event::Rotate),
        3 => prop::sample::select(&[Event::Backup, Event::Restart, Event::Overwrite, Event::Swap, Event::Repoint][..]),
    ]
}

/// A server whose log is behind a link. Each change gets a later time, as it would outside a test.
struct Writer {
    file: PathBuf,
    time: std::time::SystemTime,
    written: Vec<String>,
}

impl Writer {
    fn tick(&mut self) -> std::time::SystemTime {
        self.time += std::time::Duration::from_millis(100);
        self.time
    }

    fn append(&mut self, text: &str) {
        let mut file = File::options().create(true).append(true).open(&self.file).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.set_modified(self.tick()).unwrap();
    }

    fn log(&mut self, lines: usize) {
        let first = self.written.len();
        self.written
            .extend((first..first + lines).map(|line| format!("{line} {}", "x".repeat(line % 40 * 100))));
        self.append(&(self.written[first..].join("\n") + "\n"));
    }
}

#[cfg(unix)]
proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 32, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_follower_that_is_behind_reads_each_line_once_or_reports_a_gap(events in prop::collection::vec(event(), 1..25)) {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("current");
        let point = |target: &Path| {
            _ = std::fs::remove_file(&link);
            std::os::unix::fs::symlink(target, &link).unwrap();
        };
        let file = folder.path().join("mongod.log");
        let mut server = Writer { file, time: std::time::SystemTime::now(), written: Vec::new() };
        server.log(1);
        point(&server.file);
        let (mut tail, mut seen, mut gaps) = (Tail::new(link.clone(), Start::NearEnd(1 << 20)), Lines::default(), 0);
        seen.drain(&mut tail);
        for (number, event) in events.into_iter().enumerate() {
            // What these leave behind can only be known to one who has read up to there.
            if matches!(event, Event::Overwrite | Event::Swap | Event::Repoint) {
                server.log(1);
                seen.drain(&mut tail);
            }
            match event {
                Event::Write(lines) => server.log(lines),
                Event::Read(reads) => (0..reads).for_each(|_| _ = tail.read(&mut |piece| seen.take(&piece)).unwrap()),
                Event::Rotate(rotation) => {
                    let time = match rotation {
                        Rotation::CopyAndTruncate => server.tick(),
                        _ => server.file.metadata().unwrap().modified().unwrap(),
                    };
                    rotate(&server.file, rotation, 99 - number, time);
                    server.append("");
                }
                Event::Backup => {
                    let copy = server.file.with_added_extension((100 + number).to_string());
                    std::fs::copy(&server.file, &copy).unwrap();
                    File::open(copy).unwrap().set_modified(server.tick()).unwrap();
                }
                Event::Restart => tail = seen.restart(&link),
                Event::Overwrite => {
                    server.append("destroyed\n");
                    File::create(&server.file).unwrap();
                    server.log(3);
                    seen.drain(&mut tail);
                    gaps += 1;
                }
                Event::Swap => {
                    let copy = folder.path().join("edited");
                    std::fs::copy(&server.file, &copy).unwrap();
                    std::fs::rename(copy, &server.file).unwrap();
                    server.append("");
                    seen.drain(&mut tail);
                    server.log(1);
                    seen.drain(&mut tail);
                }
                Event::Repoint => {
                    point(&link);
                    prop_assert!(tail.read(&mut |piece| seen.take(&piece)).is_err());
                    server.log(1);
                    server.file = folder.path().join(format!("mongod{number}.log"));
                    server.log(1);
                    point(&server.file);
                    seen.drain(&mut tail);
                }
            }
        }
        seen.drain(&mut tail);
        let numbers = |lines: &[String]| lines.iter().map(|line| line.trim_end_matches('x')).collect::<String>();
        prop_assert_eq!((numbers(&seen.whole), seen.gaps), (numbers(&server.written), gaps));
    }
}
