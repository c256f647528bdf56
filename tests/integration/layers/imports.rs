//! Finds what each file of a crate imports, by `use` or by an inline path. Test-only code is left out.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, Meta, UseTree};

type Path = Vec<String>;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub file: String,
    /// The full path in the first other top-level module or crate that it leads to, such as `crate::store::Store`.
    /// What that module re-exports from a third is its own import.
    pub path: String,
    /// The file that defines the item. None for a module, and for another crate.
    pub defined_in: Option<String>,
}

/// `read` gives the text of a file by its path from `src/`.
pub fn imports(read: &dyn Fn(&str) -> Option<String>) -> BTreeSet<Import> {
    let mut modules = Modules::default();
    let root = Reader { read, modules: &mut modules, module: vec!["crate".into()], file: "lib.rs".into() };
    root.read_file();
    let mut imports = BTreeSet::new();
    for (name, module) in &modules.0 {
        for path in &module.paths {
            let mut steps = Vec::new();
            let defined_in = modules.resolve(name, path, &mut steps, &mut Vec::new());
            let top = |path: &Path| path.iter().take(2).cloned().collect::<Path>();
            let other = steps.iter().map(top).find(|other| *other != top(name)).unwrap_or(top(name));
            if let Some(step) = steps.iter().rfind(|step| top(step) == other) {
                imports.insert(Import { file: module.file.clone(), path: step.join("::"), defined_in });
            }
        }
    }
    imports
}

#[derive(Default)]
struct Module {
    file: String,
    items: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, Path>,
    globs: Vec<Path>,
    /// Every path that it mentions, as written.
    paths: BTreeSet<Path>,
}

#[derive(Default)]
struct Modules(BTreeMap<Path, Module>);

impl Modules {
    /// Returns the file that defines `path`, as written in `from`, and adds each full path on the way to `steps`.
    /// `open` holds the names being followed, since in `use memchr::memchr` a name would stand for itself.
    fn resolve(
        &self,
        from: &Path,
        path: &[String],
        steps: &mut Vec<Path>,
        open: &mut Vec<Path>,
    ) -> Option<String> {
        let (mut at, mut rest) = (from.clone(), path);
        while let [name, after @ ..] = rest {
            let (module, full) = (&self.0[&at], [&at, &rest[..1]].concat());
            let is_first = rest.len() == path.len();
            let is_module = self.0.contains_key(&full);
            let alias = module.aliases.get(name).filter(|_| !open.contains(&full));
            // A module and a function may share a name. Only the module can have more after it.
            let is_item = module.items.contains(name) || alias.is_some();
            match name.as_str() {
                "crate" => at.truncate(1),
                "super" => at.truncate(at.len() - 1),
                "self" => {}
                _ if is_module && !(after.is_empty() && is_item) => at = full,
                _ if module.items.contains(name) => {
                    steps.push(full);
                    return Some(module.file.clone());
                }
                _ => {
                    let through_glob = || self.through_glob(&at, name).filter(|_| !open.contains(&full));
                    let Some(target) = alias.cloned().or_else(through_glob) else {
                        assert!(is_first, "{}: cannot find {}", self.0[from].file, path.join("::"));
                        // One word alone is a variable, or a name from the prelude.
                        steps.extend((path.len() > 1).then(|| path.to_vec()));
                        return None;
                    };
                    steps.push(full.clone());
                    open.push(full);
                    return self.resolve(&at, &[&target, after].concat(), steps, open);
                }
            }
            rest = after;
        }
        steps.push(at);
        None
    }

    fn through_glob(&self, at: &Path, name: &str) -> Option<Path> {
        let is_ours = |glob: &&Path| {
            matches!(&*glob[0], "crate" | "super" | "self") || self.0.contains_key(&[at, &glob[..1]].concat())
        };
        self.0[at].globs.iter().filter(is_ours).find_map(|glob| {
            let mut steps = Vec::new();
            self.resolve(at, glob, &mut steps, &mut Vec::new());
            let target = steps.pop()?;
            let module = self.0.get(&target)?;
            let full = [target, vec![name.to_owned()]].concat();
            let has = module.items.contains(name) || module.aliases.contains_key(name);
            (has || self.0.contains_key(&full)).then_some(full)
        })
    }
}

struct Reader<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    modules: &'a mut Modules,
    module: Path,
    file: String,
}

impl Reader<'_> {
    fn read_file(mut self) {
        let text = (self.read)(&self.file).unwrap_or_else(|| panic!("cannot read {}", self.file));
        let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", self.file));
        self.read_items(&parsed.items);
    }

    fn read_items(&mut self, items: &[Item]) {
        self.current().file = self.file.clone();
        for item in items {
            if let (attributes, Some(name)) = attributes_and_name(item)
                && !is_test_only(attributes)
            {
                self.current().items.insert(name.to_string());
            }
            self.visit_item(item);
        }
    }

    fn current(&mut self) -> &mut Module {
        self.modules.0.entry(self.module.clone()).or_default()
    }

    fn read_use(&mut self, mut path: Path, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.read_use(path, &tree.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.read_use(path.clone(), tree));
            }
            UseTree::Glob(_) => {
                self.current().globs.push(path.clone());
                self.current().paths.insert(path);
                return;
            }
            UseTree::Name(tree) => (&tree.ident, None),
            UseTree::Rename(tree) => (&tree.ident, Some(tree.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        let alias = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        self.current().aliases.insert(alias, path.clone());
        self.current().paths.insert(path);
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, item: &Item) {
        if !is_test_only(attributes_and_name(item).0) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(function) if is_test_only(&function.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let module = [self.module.clone(), vec![item.ident.to_string()]].concat();
        let stem = module[1..].join("/");
        let mut reader = Reader { read: self.read, modules: self.modules, module, file: self.file.clone() };
        if let Some((_, items)) = &item.content {
            return reader.read_items(items);
        }
        let flat = format!("{stem}.rs");
        reader.file = if (self.read)(&flat).is_some() { flat } else { format!("{stem}/mod.rs") };
        reader.read_file();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.read_use(Vec::new(), &item.tree);
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.current().paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// The arguments of macros and attributes have no fixed grammar, so any `a::b` in them counts.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut path, mut colons) = (Path::new(), 0);
        for token in tokens.clone() {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            let continues = std::mem::take(&mut colons) == 2 && matches!(token, TokenTree::Ident(_));
            if !continues {
                self.current().paths.insert(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
        }
        self.current().paths.insert(path);
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
    })
}

fn attributes_and_name(item: &Item) -> (&[Attribute], Option<&syn::Ident>) {
    match item {
        Item::Const(item) => (&item.attrs, Some(&item.ident)),
        Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        Item::Static(item) => (&item.attrs, Some(&item.ident)),
        Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        Item::Type(item) => (&item.attrs, Some(&item.ident)),
        Item::Impl(item) => (&item.attrs, None),
        Item::Mod(item) => (&item.attrs, None),
        Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}
