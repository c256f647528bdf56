//! What a shape has in common with the form that `$queryStats` gives its query.
//!
//! The server writes `{ a: 1, b: 2 }` as an `$and`, and `$ne` as a `$not`, so its form can stand for several shapes.
//! No shape is ever made from it: both are brought to one key, and counts go to the sampled shape that has that key.

use crate::analysis::shape::build;
use crate::model::query::{Clause, Filter, Stage, Test};
use crate::model::runs::QueryKey;
use crate::model::shape::Shape;

/// None where the server counts queries together that are not the same, as with an anchored regex and another.
pub fn query_key(shape: &Shape) -> Option<QueryKey> {
    if shape.partial || shape.query.tailable {
        return None;
    }
    let mut query = shape.query.clone();
    let matches = query.pipeline.iter_mut().filter_map(|stage| match stage {
        Stage::Match(filter) => Some(filter),
        _ => None,
    });
    for filter in query.filter.iter_mut().chain(matches) {
        *filter = flat(filter)?;
    }
    Some(build(&shape.namespace, &shape.operation, query, shape.tier, false, false).id.0)
}

/// One clause for each condition.
fn flat(filter: &Filter) -> Option<Filter> {
    let branches = |branches: &[Filter]| {
        let mut branches = branches.iter().map(flat).collect::<Option<Vec<_>>>()?;
        branches.sort();
        branches.dedup();
        Some(branches)
    };
    let mut clauses = Vec::new();
    for clause in filter {
        match clause {
            Clause::Field(path, _) if path.masked => return None,
            Clause::Field(path, tests) => {
                for test in tests {
                    clauses.push(Clause::Field(path.clone(), vec![plain(test)?]));
                }
            }
            Clause::And(all) => clauses.extend(branches(all)?.into_iter().flatten()),
            Clause::Or(any) => clauses.push(Clause::Or(branches(any)?)),
            Clause::Nor(none) => clauses.push(Clause::Nor(branches(none)?)),
            other => clauses.push(other.clone()),
        }
    }
    // The shape code keeps equal branches once, so this is all that is left of an `$all`.
    if matches!(&filter[..], [Clause::And(all)] if all.len() == 1) {
        return None;
    }
    clauses.sort();
    Some(clauses)
}

fn plain(test: &Test) -> Option<Test> {
    Some(match test {
        Test::Regex(_) => return None,
        Test::In(patterns) if !patterns.is_empty() => return None,
        Test::Not(inner) => match &inner.iter().map(plain).collect::<Option<Vec<_>>>()?[..] {
            [Test::Equals] => Test::Operator("$ne".to_owned()),
            [Test::In(_)] => Test::Operator("$nin".to_owned()),
            [exists @ Test::Operator(name)] if name == "$exists" => exists.clone(),
            inner => Test::Not(inner.to_vec()),
        },
        Test::ElemMatch(filter) => Test::ElemMatch(flat(filter)?),
        Test::ElemMatchValue(tests) => Test::ElemMatchValue(tests.iter().map(plain).collect::<Option<_>>()?),
        other => other.clone(),
    })
}
