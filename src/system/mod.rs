//! This machine's clocks and small files.

pub mod clock;
pub mod settings_file;
pub mod whole_file;
