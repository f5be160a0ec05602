//! No vault is read without the owner's word.

use super::{Owner, assert_has};

const NOTE: [(&str, &str); 1] = [("Lisbon.md", "sardines")];

#[test]
fn a_home_from_before_reads_nothing_until_its_owner_agrees() {
    let owner = Owner::with(&NOTE);
    crab_store::workspace::Workspace::open(&owner.root.join("crab"), "earlier").unwrap();
    assert!(owner.found("sardines").is_empty());
    assert_has(
        &owner.home.call("read_file", serde_json::json!({ "path": "../Lisbon.md" })),
        "is outside the workspace",
    );
    let how = format!("`vault: {}`", owner.root.display());
    [owner.out(&["status"]), owner.out(&["doctor"])].iter().for_each(|said| assert_has(said, &how));

    owner.home.reconfigure("workspace:", &format!("vault: {}\nworkspace:", owner.root.display()));
    assert_eq!(owner.found("sardines"), ["Lisbon"]);
    owner.home.reconfigure("vault: ", "vault: off # ");
    assert!(owner.found("sardines").is_empty() && owner.home.places_holding("sardines").is_empty());
    assert!(!owner.out(&["status"]).contains("Vault"));
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    for (yaml, cause) in
        [("vault: true\n", "is a folder"), ("vault: VAULT\nvault_ignore: [/(/]\n", "`/(/` is not a valid")]
    {
        assert_has(&Owner::configured(yaml, &NOTE).home.run(&["status"]).exits(2).err, cause);
    }
}
