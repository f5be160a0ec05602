//! The order of modules that `docs/architecture.md` gives.

use std::collections::HashMap;
use std::path::Path;

#[test]
fn a_module_imports_only_from_the_rows_below_its_own() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let table = page.split("## Modules").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = table.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next()).enumerate();
    let rows: HashMap<&str, usize> =
        rows.flat_map(|(row, names)| names.split('`').step_by(2).map(move |name| (name, row))).collect();

    let (import, mut wrong) = (regex::Regex::new(r"\bcrate::(\w+|\{)").unwrap(), Vec::new());
    for file in
        walkdir::WalkDir::new(root.join("src")).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let path = file.path().strip_prefix(root.join("src")).unwrap();
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let own = rows.get(module).unwrap_or_else(|| panic!("{module} has no row"));
        for found in import.captures_iter(&std::fs::read_to_string(file.path()).unwrap()) {
            if &found[1] != module && rows.get(&found[1]).is_none_or(|row| row <= own) {
                wrong.push(format!("{} imports {}", path.display(), &found[1]));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
