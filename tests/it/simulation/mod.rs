//! Seeded schedules of commands and accidents against the real binary, checked by a simple model.
//!
//! `CRAB_SCHEDULES=500 cargo test --test it simulation::many -- --ignored --nocapture` runs more, and
//! `CRAB_FIRST_SEED` says where to start.

mod ledger;
mod world;

use std::ops::Range;

use world::World;

const STEPS: usize = 24;

fn run(seeds: Range<u64>) {
    let (schedules, mut broken) = (seeds.end - seeds.start, 0);
    for seed in seeds {
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        broken += world.end();
    }
    println!("{schedules} schedules of {STEPS} steps were run, in which {broken} writes were broken");
    assert!(broken > 0 || schedules == 1);
}

#[test]
fn a_few_schedules_keep_the_promises() {
    run(0..6);
}

#[test]
#[ignore = "takes minutes; run by scripts/test-real.sh"]
fn many_schedules_keep_the_promises() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = number("CRAB_FIRST_SEED", 6);
    run(first..first + number("CRAB_SCHEDULES", 14));
}
