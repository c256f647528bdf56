//! Turns a mistake in the config file into a message that names the likely fix, and quotes no secret.

use std::path::{Path, PathBuf};

use super::Invalid;

/// A place in the file, and what is wrong there.
pub(super) type Mistake = (usize, String);

/// The config file's path and text.
#[derive(Default)]
pub(super) struct Origin {
    pub path: PathBuf,
    pub text: String,
}

impl Origin {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn invalid(&self, (place, reason): Mistake) -> Invalid {
        let line = self.text[..place].matches('\n').count() + 1;
        Invalid(format!("{}, line {line}: {reason}", self.path.display()))
    }
}

/// Such as "unknown key `x`; the nearest is `y`".
pub(super) fn unknown<'a>(what: &str, typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    // What is not like a name may be a secret in the wrong place.
    let is_name =
        typed.len() <= 48 && typed.chars().all(|letter| letter.is_alphanumeric() || "_- ".contains(letter));
    if !is_name {
        return format!(
            "unknown {what}; expected one of {}",
            known.into_iter().collect::<Vec<_>>().join(", ")
        );
    }
    let likeness = |name: &&str| strsim::jaro_winkler(typed, name) + strsim::sorensen_dice(typed, name);
    let nearest = known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    format!(
        "unknown {what} `{typed}`{}",
        nearest.map(|name| format!("; the nearest is `{name}`")).unwrap_or_default()
    )
}

/// Rewrites the messages of serde, which list every right name and quote a wrong string.
pub(super) fn reworded(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    for (opening, what) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some(typed) = found.strip_prefix(opening) {
            return unknown(what, typed.trim_end_matches('`'), expected.split('`').skip(1).step_by(2));
        }
    }
    match found.starts_with("invalid type: string") {
        true => format!("expected {expected}, not a string"),
        false => message.to_owned(),
    }
}
