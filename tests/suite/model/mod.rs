//! Random work, commands and faults on two machines that share a remote. After each step the promises are
//! held against what was read from the disk, never against what the product says of itself.
//!
//! `MODEL_SEEDS=1..20 MODEL_STEPS=500 cargo test model -- --include-ignored --nocapture` is a long run.

mod checks;
mod machine;
mod steps;

use std::collections::BTreeMap;

use machine::Machine;

/// What the remote does with a push.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    Accepts,
    RefusesState,
    RefusesAll,
}

#[derive(Clone, Copy, PartialEq)]
enum Clocks {
    True,
    Stepping,
}

struct World {
    random: fastrand::Rng,
    machines: [Machine; 2],
    /// The machine whose turn it is.
    turn: usize,
    host: Host,
    clocks: Clocks,
    /// How often each promise was really put to the test.
    checked: BTreeMap<&'static str, usize>,
}

impl World {
    fn new(seed: u64, clocks: Clocks) -> Self {
        let first = Machine::first();
        let machines = [Machine::cloned_from(&first), first];
        match seed % 3 {
            0 => machines.iter().for_each(Machine::encrypt_all),
            2 => machines.iter().for_each(Machine::encrypt),
            _ => {}
        }
        Self {
            random: fastrand::Rng::with_seed(seed),
            machines,
            turn: 0,
            host: Host::Accepts,
            clocks,
            checked: BTreeMap::new(),
        }
    }

    fn machine(&mut self) -> &mut Machine {
        &mut self.machines[self.turn]
    }

    fn count(&mut self, check: &'static str) {
        *self.checked.entry(check).or_default() += 1;
    }
}

/// Root may read a folder whatever its mode. This takes that from all that this thread starts.
fn obey_file_modes() {
    #[cfg(target_os = "linux")]
    for capability in [1, 2] {
        // SAFETY: it takes no pointer. It fails for anybody but root, who has nothing to give up.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) };
    }
}

fn run(usual_seeds: &str, clocks: Clocks) {
    obey_file_modes();
    let seeds = std::env::var("MODEL_SEEDS").unwrap_or(usual_seeds.into());
    let (first, last) = seeds.split_once("..").unwrap();
    let steps: usize = std::env::var("MODEL_STEPS").map_or(60, |steps| steps.parse().unwrap());
    for seed in first.parse().unwrap()..=last.parse().unwrap() {
        let mut world = World::new(seed, clocks);
        for number in 0..steps {
            let step = world.choose();
            eprintln!(
                "seed {seed}, step {number}, machine {}: {step:?}",
                world.turn
            );
            world.take(step);
            world.check_privacy();
        }
        world.finish();
        println!("seed {seed}: {steps} steps, {:?}", world.checked);
        for check in ["rescued", "undone", "restored"] {
            assert!(world.checked.contains_key(check), "nothing was {check}");
        }
    }
}

#[test]
fn the_promises_hold_through_random_work_and_faults() {
    run("1..3", Clocks::True);
}

#[test]
#[ignore = "needs faketime; .ci/run includes it"]
fn the_promises_hold_while_the_clocks_step() {
    run("4..6", Clocks::Stepping);
}
