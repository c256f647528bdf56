//! Works out which fields of a query an index can use: equality, then sort, then range.

use super::pushdown::{Pushdown, stages};
use crate::model::index::{IndexRequirements, Key};
use crate::model::query::{Clause, Direction, Filter, Path, Regex, SortKey, Stage, Test};

/// An `$or` of more kinds of branch than this gets no index for each.
const MAX_BRANCHES: usize = 8;
/// MongoDB's limit for a compound index.
const MAX_FIELDS: usize = 32;

/// How well a test narrows an index, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Bound {
    Equal,
    Listed,
    Between,
    Range,
    /// `$ne` and `$nin`, which narrow it only if most documents hold the unwanted value.
    Negated,
}

/// The conditions that all hold in one branch.
#[derive(Clone, Default)]
struct Branch<'a> {
    fields: Vec<(String, Bound)>,
    alternatives: Vec<&'a [Filter]>,
    /// A compound index can reach into one array only, or the server refuses to store the document.
    array: Option<String>,
    /// It has a condition that no index can use, which may be the one that rules most documents out.
    has_residue: bool,
    /// A regular expression cannot use an index that has a collation.
    is_collated: bool,
}

impl<'a> Branch<'a> {
    fn add(&mut self, clause: &'a Clause, prefix: &str) {
        match clause {
            Clause::Field(path, tests) if !path.masked => {
                self.add_tests(format!("{prefix}{}", path.name), tests)
            }
            Clause::And(filters) => filters.iter().flatten().for_each(|inner| self.add(inner, prefix)),
            Clause::Expr(text) if let Some(field) = equated_field(text) => {
                self.fields.push((field.to_owned(), Bound::Equal))
            }
            Clause::Or(filters) if prefix.is_empty() => self.alternatives.push(filters),
            _ => self.has_residue = true,
        }
    }

    fn add_tests(&mut self, field: String, tests: &'a [Test]) {
        let has = |names: [&str; 2]| {
            tests.iter().any(|test| matches!(test, Test::Operator(name) if names.contains(&&**name)))
        };
        let is_between = has(["$gt", "$gte"]) && has(["$lt", "$lte"]);
        let is_collated = self.is_collated;
        let has_prefix = |regex: &Regex| regex.anchored && !regex.ignore_case && !is_collated;
        for test in tests {
            let bound = match test {
                Test::Equals => Some(Bound::Equal),
                Test::In(patterns) if patterns.is_empty() => Some(Bound::Listed),
                Test::In(patterns) => patterns.iter().all(has_prefix).then_some(Bound::Range),
                Test::Regex(regex) => has_prefix(regex).then_some(Bound::Between),
                Test::Operator(name) => match name.as_str() {
                    "$gt" | "$gte" | "$lt" | "$lte" => {
                        Some(if is_between { Bound::Between } else { Bound::Range })
                    }
                    "$ne" | "$nin" => Some(Bound::Negated),
                    "$all" => self.enter_array(&field).then_some(Bound::Equal),
                    _ => None,
                },
                Test::ElemMatch(filter) if self.enter_array(&field) => {
                    filter.iter().for_each(|inner| self.add(inner, &format!("{field}.")));
                    continue;
                }
                Test::ElemMatchValue(inner) if self.enter_array(&field) => {
                    self.add_tests(field.clone(), inner);
                    continue;
                }
                _ => None,
            };
            match bound.filter(|_| is_indexable(&field)) {
                Some(bound) => self.fields.push((field.clone(), bound)),
                None => self.has_residue = true,
            }
        }
    }

    fn enter_array(&mut self, field: &str) -> bool {
        let array = self.array.get_or_insert_with(|| field.to_owned());
        field.strip_prefix(array.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    fn narrows(&self) -> bool {
        self.fields.iter().any(|(_, bound)| *bound < Bound::Negated)
    }

    /// One branch for each alternative of an `$or`. One that no index can narrow makes the server scan for all.
    fn split(mut self, depth: usize) -> Vec<Self> {
        let alternatives = std::mem::take(&mut self.alternatives);
        for filters in
            alternatives.iter().filter(|filters| filters.len() <= MAX_BRANCHES && depth < MAX_BRANCHES)
        {
            let mut branches = Vec::new();
            for filter in *filters {
                let mut branch = Self { fields: Vec::new(), ..self.clone() };
                filter.iter().for_each(|clause| branch.add(clause, ""));
                branches.extend(branch.split(depth + 1));
            }
            if (1..=MAX_BRANCHES).contains(&branches.len()) && branches.iter().all(Self::narrows) {
                branches.iter_mut().for_each(|branch| branch.fields.extend(self.fields.clone()));
                return branches;
            }
        }
        self.has_residue |= !alternatives.is_empty();
        vec![self]
    }

    fn requirements(mut self, sort: &Key, is_selective: bool) -> IndexRequirements {
        if !is_selective || (self.has_residue && !self.narrows()) {
            self.fields.retain(|(_, bound)| *bound != Bound::Negated);
        }
        self.fields.sort();
        self.fields.dedup_by(|next, kept| next.0 == kept.0);
        self.fields.sort_by_key(|(_, bound)| *bound);
        if self.fields.iter().any(|(field, bound)| field == "_id" && *bound <= Bound::Listed) {
            return IndexRequirements { equal: vec!["_id".to_owned()], ..IndexRequirements::default() };
        }
        let is_equal =
            |field: &String| self.fields.iter().any(|(name, bound)| name == field && *bound == Bound::Equal);
        // A field with one value has no order to give, but 4.2 still wants those that lead a sort in their direction.
        let leading = sort.iter().position(|(field, _)| !is_equal(field)).unwrap_or(0);
        let is_kept =
            |(position, (field, _)): &(usize, &(String, i32))| *position < leading || !is_equal(field);
        let mut sort: Key = sort.iter().enumerate().filter(is_kept).map(|(_, key)| key.clone()).collect();
        // Scanning `_id` is what the server does already, so only the range can do better.
        let leads_with_range = self.fields.first().is_some_and(|(_, bound)| *bound > Bound::Listed);
        if leads_with_range && sort.first().is_some_and(|(field, _)| field == "_id") {
            sort.clear();
        }
        let mut requirements = IndexRequirements { sort, ..IndexRequirements::default() };
        self.fields.retain(|(field, _)| requirements.sort.iter().all(|(sorted, _)| sorted != field));
        for (field, bound) in self.fields.into_iter().take(MAX_FIELDS.saturating_sub(requirements.sort.len()))
        {
            match bound {
                Bound::Equal => requirements.equal.push(field),
                Bound::Listed => requirements.listed.push(field),
                _ => requirements.ranges.push(field),
            }
        }
        requirements
    }
}

/// The field of an `$expr` that only compares one with a value, which the server treats as an equality.
fn equated_field(expression: &str) -> Option<&str> {
    let field = expression.strip_prefix("{ $eq: [ \"$")?.strip_suffix("\", ? ] }")?;
    (is_indexable(field) && !field.contains(['?', '"', '\\'])).then_some(field)
}

/// What the query needs of an index, for each branch. `is_selective` says that few documents are known to match.
pub fn requirements_of(pushdown: &Pushdown<'_>, is_selective: bool) -> Vec<IndexRequirements> {
    let mut root = Branch { is_collated: !pushdown.query.collation.is_empty(), ..Branch::default() };
    pushdown.any_clause(|clause| {
        root.add(clause, "");
        false
    });
    let sort = sort_key(pushdown.sort).unwrap_or_default();
    let distinct = pushdown.query.distinct.iter().filter(|path| is_usable(path));
    let mut all = Vec::new();
    for mut branch in root.split(0) {
        if branch.narrows() || !pushdown.has_filter() {
            branch.fields.extend(distinct.clone().map(|path| (path.name.clone(), Bound::Range)));
        }
        // Reading a whole index in order beats a collection scan only if a limit ends it early.
        let has_limit = pushdown.query.limit || stages(pushdown.query).any(|stage| *stage == Stage::Limit);
        if branch.has_residue && !branch.narrows() && !has_limit {
            return Vec::new();
        }
        all.push(branch.requirements(&sort, is_selective));
    }
    all.retain(|requirements| *requirements != IndexRequirements::default());
    all
}

fn sort_key(sort: &[SortKey]) -> Option<Key> {
    let field = |key: &SortKey| {
        let direction = if key.direction == Direction::Descending { -1 } else { 1 };
        is_usable(&key.path).then(|| (key.path.name.clone(), direction))
    };
    sort.iter().map(field).collect::<Option<Key>>().filter(|key| key.len() <= MAX_FIELDS)
}

pub fn is_usable(path: &Path) -> bool {
    !path.masked && is_indexable(&path.name)
}

/// Whether the server takes the name in an index's key, and the log has given it to us intact.
fn is_indexable(field: &str) -> bool {
    let is_allowed = |(position, segment): (usize, &str)| {
        !segment.is_empty()
            && (!segment.starts_with('$') || (position > 0 && matches!(segment, "$id" | "$ref" | "$db")))
    };
    // JavaScript would move a name of digits alone to the front of the key.
    field.split('.').enumerate().all(is_allowed)
        && !field.contains(['\0', char::REPLACEMENT_CHARACTER])
        && !field.bytes().all(|byte| byte.is_ascii_digit())
}
