//! What can happen in one step.

use super::machine::{IDENTITY, IGNORE_RULES, SECRET};
use super::{Clocks, Host, World};
use crate::sandbox::random_edits;

const GIT_WORK: &[&str] = &[
    "git add -u; git add a b 'c d' x.db 2>/dev/null || git add a || git add b; git commit -qm work",
    "git branch wip $(git commit-tree -p HEAD -m $RANDOM HEAD^{tree})",
    "git stash -q",
    "git stash -qu",
    "git stash pop -q || git reset -q",
    "git add a",
    ": > .gitignore",
    "echo b >> .gitignore",
];
const DESTRUCTIVE: &[&str] = &[
    "rm -rf a",
    "rm -rf b 'c d' x.db",
    "rm -rf .env keys",
    "rm -rf $(ls)",
    "git reset -q --hard",
    "git clean -qfdx",
    "git branch -D wip",
    "git stash drop",
];

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Edit,
    AgentWrites(&'static str),
    WriteSecret,
    Git(&'static str),
    Agent(&'static str),
    Save,
    Push,
    Restore,
    Collect,
    Prune,
    Repair,
    SetHost(Host),
    FlipBit,
    ShutOrOpenFolder,
    SetClock(i32),
}

impl World {
    pub(super) fn choose(&mut self) -> Step {
        let random = &mut self.random;
        if random.u8(0..4) == 0 {
            self.turn = 1 - self.turn;
        }
        let hosts = [
            Host::Accepts,
            Host::Accepts,
            Host::RefusesState,
            Host::RefusesAll,
        ];
        match random.u8(0..40) {
            0..4 => Step::Edit,
            4..6 => Step::AgentWrites(random.choice(["written", "notes/written"]).unwrap()),
            6..8 => Step::WriteSecret,
            8..14 => Step::Git(random.choice(GIT_WORK).unwrap()),
            14..22 => Step::Agent(random.choice(DESTRUCTIVE).unwrap()),
            22..25 => Step::Save,
            25..28 => Step::Push,
            28..30 => Step::Restore,
            30..32 => Step::Collect,
            32 => Step::Prune,
            33 | 34 => Step::Repair,
            35 if self.host == Host::Accepts => Step::SetHost(random.choice(hosts).unwrap()),
            35 | 36 => Step::SetHost(Host::Accepts),
            37 => Step::FlipBit,
            38 => Step::ShutOrOpenFolder,
            _ if self.clocks == Clocks::Stepping => Step::SetClock(random.i32(-500..500)),
            _ => Step::Edit,
        }
    }

    pub(super) fn take(&mut self, step: Step) {
        match step {
            Step::Edit => self.edit(),
            Step::AgentWrites(path) => self.check_edit_tool(path),
            Step::WriteSecret => self.write_secret(),
            Step::Git(script) => self.machine().work(script),
            Step::Agent(command) => self.check_gate(command),
            Step::Save => self.save(),
            Step::Push => self.push(),
            Step::Restore => self.check_restore(),
            Step::Collect => self.collect(),
            Step::Prune => self.prune(),
            Step::Repair => self.repair(),
            Step::SetHost(host) => self.set_host(host),
            Step::FlipBit => self.flip_bit(),
            Step::ShutOrOpenFolder => self.shut_or_open_folder(),
            Step::SetClock(hours) => self.machine().clock_hours = hours,
        }
    }

    /// With every fault lifted, all has to work again on both machines.
    pub(super) fn finish(&mut self) {
        self.set_host(Host::Accepts);
        for turn in 0..2 {
            self.turn = turn;
            if self.machine().has_shut_folder {
                self.shut_or_open_folder();
            }
            self.repair();
            self.machine().work("rm -rf a; echo last > a");
            self.save();
            self.push();
            self.check_restore();
            self.check_gate_and_undo("rm -rf a");
        }
    }

    fn edit(&mut self) {
        let script = random_edits(&mut self.random, 4);
        self.machine().work(&script);
    }

    /// Only what was seen while it was ignored can be known to be private.
    fn write_secret(&mut self) {
        let path = self
            .random
            .choice([".env", "keys/one", "keys/two"])
            .unwrap();
        let number = self.random.u32(..);
        let machine = self.machine();
        machine.work(&format!(
            "{IGNORE_RULES}; mkdir -p keys; echo {SECRET}{number} > {path}"
        ));
        if machine.answer("save --no-push").is_none() {
            machine.work(&format!("rm {path}"));
        }
    }

    fn save(&mut self) {
        let should_pin = self.random.bool();
        let machine = self.machine();
        let Some(saved) = machine.answer("save --no-push") else {
            return;
        };
        let seq = saved["seq"].as_u64().unwrap();
        machine.saved.insert(seq, machine.files());
        if should_pin && machine.pinned.is_none() && machine.answer(&format!("pin {seq}")).is_some()
        {
            machine.pinned = Some(seq);
        }
    }

    fn push(&mut self) {
        let may_fail = self.host == Host::RefusesAll || self.machine().is_damaged;
        let pushed = self.machine().cb("push");
        assert!(pushed.code == 0 || may_fail, "{pushed:?}");
        self.check_what_is_called_safe();
    }

    /// Now and then with a root that it cannot read.
    fn collect(&mut self) {
        let keep = self.random.u8(1..4);
        let shut = self
            .random
            .choice(["marks", "refs/snapshots", "", "", "", ""])
            .unwrap();
        let machine = self.machine();
        let set_mode = |mode| {
            machine.work(&format!(
                "[ -z '{shut}' ] || chmod {mode} ~/data/stores/app*/{shut}"
            ))
        };
        set_mode("000");
        machine.cb(&format!("gc --keep {keep}"));
        set_mode("700");
        if let Some(seq) = machine.pinned {
            self.check_snapshot(seq);
        }
    }

    fn prune(&mut self) {
        self.machine().cb("prune --older-than 1s --yes");
        for turn in [1 - self.turn, self.turn] {
            self.turn = turn;
            self.check_what_is_called_safe();
        }
    }

    fn repair(&mut self) {
        let machine = self.machine();
        if machine.answer("save --no-push").is_some() && !machine.is_damaged {
            machine.cb("verify").exits(0);
            return;
        }
        let report = machine.cb(&format!("--json verify --repair {IDENTITY}"));
        let report = report.exits(0).json();
        let lost = report["lost"].as_array().unwrap();
        machine.losses.extend(lost.iter().cloned());
        machine.is_damaged = false;
        machine.damaged_through = machine.saved.keys().max().copied().unwrap_or(0);
        machine.cb("verify").exits(0);
        self.count("repaired");
    }

    fn set_host(&mut self, host: Host) {
        let refused = match host {
            Host::Accepts => "nothing",
            Host::RefusesState => "-e backup-state/ -e sealed/.*1$",
            Host::RefusesAll => "-e backup -e sealed/",
        };
        self.machine().sandbox.bash(&format!(
            "mkdir -p $REMOTE/hooks; cd $REMOTE/hooks
             printf '#!/bin/sh\\ngrep -q {refused} || exit 0\\necho not now; exit 1\\n' > new
             chmod +x new; mv new pre-receive"
        ));
        self.host = host;
    }

    fn flip_bit(&mut self) {
        let listed = self
            .machine()
            .sandbox
            .bash("ls ~/data/stores/app*/objects/pack/*.pack || true");
        let Some(pack) = self.random.choice(Vec::from_iter(listed.lines())) else {
            return;
        };
        self.machine().work(&format!("chmod u+w {pack}"));
        // Upkeep may have merged the pack away just now.
        let Ok(file) = std::fs::File::options().read(true).write(true).open(pack) else {
            return;
        };
        let at = self.random.u64(..) % file.metadata().unwrap().len();
        let mut byte = [0];
        std::os::unix::fs::FileExt::read_exact_at(&file, &mut byte, at).unwrap();
        byte[0] ^= 1 << self.random.u8(0..8);
        std::os::unix::fs::FileExt::write_all_at(&file, &byte, at).unwrap();
        self.machine().is_damaged = true;
    }

    fn shut_or_open_folder(&mut self) {
        let machine = self.machine();
        machine.has_shut_folder = !machine.has_shut_folder;
        if machine.has_shut_folder {
            machine
                .sandbox
                .bash("mkdir -p shut; echo work > shut/f; chmod 000 shut");
        } else {
            machine.sandbox.bash("chmod 700 shut; rm -r shut");
        }
    }
}
