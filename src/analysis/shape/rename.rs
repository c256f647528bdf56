//! Visits every field path of a query, to put `?` in place of some segments.

use crate::model::query::{Clause, Filter, ParsedQuery, Path, SortKey, Stage, Test};

/// Gives a path's new name, which has as many segments, or None to leave it.
type Rename<'a> = dyn FnMut(&str) -> Option<String> + 'a;

/// True if a path changed. The keys of an index build and the pipeline of a view stay.
pub fn rename_query(query: &mut ParsedQuery, rename: &mut Rename<'_>) -> bool {
    let mut has_changed = false;
    let rename = &mut |path: &str| rename(path).inspect(|_| has_changed = true);
    query.filter.iter_mut().for_each(|clauses| filter(clauses, "", rename));
    query.distinct.iter_mut().for_each(|field| path(field, "", rename));
    sort(&mut query.sort, rename);
    stages(&mut query.pipeline, rename);
    has_changed
}

/// The same for the words of an expression or a plan. None if nothing changed.
pub fn rename_text(text: &str, rename: &mut Rename<'_>) -> Option<String> {
    const BETWEEN: [char; 4] = [' ', ',', ':', '"'];
    let mut renamed = String::new();
    for piece in text.split_inclusive(BETWEEN) {
        let word = piece.trim_end_matches(BETWEEN);
        let field = word.strip_prefix('$').unwrap_or(word);
        // With a second `$` it is a variable.
        match (!field.starts_with('$')).then(|| rename(field)).flatten() {
            Some(new) => renamed.extend([&word[..word.len() - field.len()], &new, &piece[word.len()..]]),
            None => renamed.push_str(piece),
        }
    }
    (renamed != text).then_some(renamed)
}

/// `within` is the array whose documents the path is in, with a last dot.
fn path(path: &mut Path, within: &str, rename: &mut Rename<'_>) {
    let depth = within.matches('.').count();
    if let Some(whole) = rename(&format!("{within}{}", path.name))
        && let Some(own) = whole.splitn(depth + 1, '.').last().filter(|own| *own != path.name)
    {
        *path = Path { name: own.to_owned(), masked: true };
    }
}

fn filter(clauses: &mut Filter, within: &str, rename: &mut Rename<'_>) {
    for clause in clauses.iter_mut() {
        match clause {
            Clause::Field(field, conditions) => {
                tests(conditions, &format!("{within}{}.", field.name), rename);
                path(field, within, rename);
            }
            Clause::And(branches) | Clause::Or(branches) | Clause::Nor(branches) => {
                branches.iter_mut().for_each(|branch| filter(branch, within, rename));
                branches.sort();
                branches.dedup();
            }
            Clause::Expr(expression) => text(expression, rename),
            Clause::Where | Clause::Text | Clause::Other(_) => {}
        }
    }
    super::filter::put_in_order(clauses);
}

fn tests(conditions: &mut [Test], within: &str, rename: &mut Rename<'_>) {
    for test in conditions {
        match test {
            Test::Not(inner) | Test::ElemMatchValue(inner) => tests(inner, within, rename),
            Test::ElemMatch(clauses) => filter(clauses, within, rename),
            _ => {}
        }
    }
}

fn sort(keys: &mut [SortKey], rename: &mut Rename<'_>) {
    keys.iter_mut().for_each(|key| path(&mut key.path, "", rename));
}

fn stages(pipeline: &mut [Stage], rename: &mut Rename<'_>) {
    for stage in pipeline {
        match stage {
            Stage::Match(clauses) => filter(clauses, "", rename),
            Stage::Sort(keys) => sort(keys, rename),
            Stage::Lookup { local_field, foreign_field, pipeline, .. } => {
                local_field.iter_mut().chain(foreign_field).for_each(|field| path(field, "", rename));
                stages(pipeline, rename);
            }
            Stage::Other { argument, .. } => text(argument, rename),
            Stage::Skip | Stage::Limit => {}
        }
    }
}

fn text(text: &mut String, rename: &mut Rename<'_>) {
    if let Some(renamed) = rename_text(text, rename) {
        *text = renamed;
    }
}
