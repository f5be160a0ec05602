//! Holding a command, with all that it starts, to so much memory and so many processes.
//!
//! The kernel's own limits do not serve: those on memory are for each process, the one on processes is for each user
//! and spares root, and few users may make a cgroup. So crab adds the processes up itself, from `/proc`.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crab_store::config::ToolsConfig;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, setpriority_pgrp};
use tokio::sync::oneshot;

const INTERVAL: Duration = Duration::from_millis(10);
/// A command that has run this long is looked at a tenth as often, since it may run for hours.
const SETTLED: Duration = Duration::from_mins(1);
const THREADS_A_PROCESS: usize = 16;
/// More tasks than this get the lowest priority, or they could starve the thread that counts them.
const CROWD: usize = 32;

/// Watches until it is dropped.
pub struct Guard {
    /// Told which limit, in words, before the processes are killed.
    pub passed: oneshot::Receiver<String>,
    _running: mpsc::Sender<()>,
}

/// `leader` is `crab confine`, which adopts the command's orphans and is not counted.
pub fn guard(leader: Pid, limits: &ToolsConfig) -> std::io::Result<Guard> {
    let (memory, processes) = (limits.memory, limits.processes.get());
    let ((tell, passed), (running, ended)) = (oneshot::channel(), mpsc::channel());
    std::thread::Builder::new().spawn(move || {
        let mut family = Family { leader, members: HashMap::new(), strangers: HashSet::new() };
        let (mut was_over, threads) = (false, processes.saturating_mul(THREADS_A_PROCESS));
        let start = Instant::now();
        while ended.recv_timeout(if start.elapsed() < SETTLED { INTERVAL } else { INTERVAL * 10 })
            == Err(RecvTimeoutError::Timeout)
        {
            family.survey();
            let tasks: usize = family.members.values().map(|member| member.threads).sum();
            if tasks > CROWD {
                let _ = setpriority_pgrp(Some(leader), 19);
            }
            // A child that is about to run another program has its parent's memory for a moment.
            let is_over = family.holds_more_than(memory);
            let is_lasting = std::mem::replace(&mut was_over, is_over) && is_over;
            let limit = match () {
                () if family.members.len() > processes => format!("{processes} processes (tools.processes)"),
                () if tasks > threads => format!("{threads} threads ({THREADS_A_PROCESS} times tools.processes)"),
                () if is_lasting => format!("{} MiB of memory (tools.memory)", memory >> 20),
                () => continue,
            };
            family.freeze();
            let _ = tell.send(limit);
            return family.signal(Signal::KILL);
        }
    })?;
    Ok(Guard { passed, _running: running })
}

struct Process {
    parent: i32,
    threads: usize,
    /// In full, also what it shares with the process that it was forked from.
    bytes: u64,
}

impl Process {
    fn read(id: i32) -> Option<Self> {
        let status = read(id, "status")?;
        let (parent, threads) = (field(&status, "PPid:")? as i32, field(&status, "Threads:")? as usize);
        let held = |status: &str| bytes(status, ["RssAnon:", "RssShmem:", "VmSwap:"]);
        // Once the first thread has ended, only the others tell of the memory.
        let of_thread = || {
            let mut threads = std::fs::read_dir(format!("/proc/{id}/task")).ok()?.flatten();
            threads.find_map(|thread| held(&read(id, &format!("task/{}/status", thread.file_name().display()))?))
        };
        Some(Self { parent, threads, bytes: held(&status).or_else(of_thread).unwrap_or_default() })
    }
}

/// The leader's descendants, in whatever process group.
struct Family {
    leader: Pid,
    members: HashMap<i32, Process>,
    /// The machine's other processes, so that each is read only once.
    strangers: HashSet<i32>,
}

impl Family {
    fn survey(&mut self) {
        let listed = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids: HashSet<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        self.strangers.retain(|id| ids.contains(id));
        let leader = self.leader.as_raw_nonzero().get();
        let mut children: HashMap<i32, Vec<(i32, Process)>> = HashMap::new();
        for &id in ids.difference(&self.strangers).filter(|id| **id != leader) {
            if let Some(process) = Process::read(id) {
                children.entry(process.parent).or_default().push((id, process));
            }
        }
        self.members = descendants(&mut children, vec![leader]);
        // One whose parent has just gone is neither, until it has been adopted.
        let others =
            children.keys().copied().filter(|parent| *parent == 0 || self.strangers.contains(parent)).collect();
        self.strangers.extend(descendants(&mut children, others).into_keys());
    }

    /// Sharing is slow to work out, so that is done only when the plain sum is too much.
    fn holds_more_than(&self, limit: u64) -> bool {
        let share = |(id, member): (&i32, &Process)| {
            let exact = read(*id, "smaps_rollup").and_then(|it| bytes(&it, ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]));
            exact.or_else(|| Some(member.bytes).filter(|_| read(*id, "status").is_some())).unwrap_or_default()
        };
        self.members.values().map(|member| member.bytes).sum::<u64>() > limit
            && self.members.iter().map(share).sum::<u64>() > limit
    }

    /// Stops them all, so that none is born unseen while the others are killed.
    fn freeze(&mut self) {
        let _ = kill_process_group(self.leader, Signal::STOP);
        for _ in 0..100 {
            self.signal(Signal::STOP);
            let stopped: HashSet<i32> = self.members.keys().copied().collect();
            self.survey();
            if self.members.keys().all(|id| stopped.contains(id)) {
                break;
            }
        }
    }

    fn signal(&self, signal: Signal) {
        for id in self.members.keys().filter_map(|id| Pid::from_raw(*id)) {
            let _ = kill_process(id, signal);
        }
    }
}

/// Takes them out of `children`.
fn descendants(children: &mut HashMap<i32, Vec<(i32, Process)>>, mut parents: Vec<i32>) -> HashMap<i32, Process> {
    let mut found = HashMap::new();
    while let Some(parent) = parents.pop() {
        for (id, child) in children.remove(&parent).unwrap_or_default() {
            parents.push(id);
            found.insert(id, child);
        }
    }
    found
}

/// A process may give itself a name that is not UTF-8.
fn read(id: i32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/{file}")).ok()?).into_owned())
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

fn bytes(text: &str, fields: [&str; 3]) -> Option<u64> {
    fields.into_iter().map(|name| Some(field(text, name)? << 10)).sum()
}
