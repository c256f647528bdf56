use std::io::Write;

use proptest::prelude::*;

use super::*;

/// Collects whole lines as a log reader would.
#[derive(Default)]
struct Lines {
    whole: Vec<String>,
    partial: Vec<u8>,
}

impl Lines {
    fn drain(&mut self, tail: &mut Tail) {
        while tail.read(&mut |piece| self.take(&piece)).unwrap() {}
    }

    fn take(&mut self, piece: &Piece<'_>) {
        let Piece::Text(text) = piece else { return self.partial.clear() };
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
    Look,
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
        3 => Just(Step::Look),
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
        let mut tail = Tail::new(path.clone(), 1 << 20);
        let (mut seen, mut written) = (Lines::default(), Vec::new());
        for (number, step) in steps.into_iter().enumerate() {
            // The model assumes one look between two rotations, and that truncation destroys nothing unread.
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
        seen.drain(&mut Tail::new(file.path().to_owned(), bytes.len() as u64 / 40));
        assert_eq!(seen.whole, ["上 098", "上 099"]);
    }
}
