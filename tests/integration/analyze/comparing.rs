//! `--baseline`.

use super::*;

fn compare(before: &str, after: &str, arguments: &[&str]) -> (Option<i32>, Vec<String>) {
    let baseline = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&baseline, before).unwrap();
    let output = analyze_input(
        after.as_bytes(),
        &[&["-", "--json", "--baseline", baseline.path().to_str().unwrap()], arguments].concat(),
    );
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    (output.status.code(), rows(&report["baseline"]["changes"], &["change", "namespace"]))
}

#[test]
fn each_kind_of_change_is_found() {
    let log = |shapes: &[(&str, &[u64])]| {
        shapes.iter().map(|(name, durations)| finds(name, "a", durations)).collect::<String>()
    };
    let before = log(&[
        ("same", &[100]),
        ("slower", &[100]),
        ("often", &[50; 5]),
        ("quicker", &[400]),
        ("old", &[50]),
    ]);
    let after = log(&[
        ("same", &[120]),
        ("slower", &[200]),
        ("often", &[50; 20]),
        ("quicker", &[100]),
        ("fresh", &[50]),
    ]);
    let (code, changes) = compare(&before, &after, &[]);
    assert_eq!(
        changes,
        ["new shop.fresh", "worse shop.often", "worse shop.slower", "better shop.quicker", "gone shop.old"]
    );
    assert_eq!(code, Some(0));
}

#[test]
fn only_a_regression_fails() {
    let (quick, slow) = (finds("a", "a", &[100]), finds("a", "a", &[200]));
    assert_eq!(compare(&quick, &slow, &["--fail-on-regression"]).0, Some(1));
    assert_eq!(compare(&slow, &quick, &["--fail-on-regression"]).0, Some(0));
    assert_eq!(compare(&quick, &slow, &["--fail-on-regression", "--tolerance", "100"]).0, Some(0));
}

#[test]
fn a_shape_that_may_be_in_the_other_row_is_not_called_new() {
    let (first, second) = (finds("a", "a", &[50]), finds("b", "a", &[50]));
    assert_eq!(compare(&(first + &second), &second, &["--max-shapes", "1"]).1, ["gone shop.a"]);
}
