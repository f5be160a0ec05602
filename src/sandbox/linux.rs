//! Landlock decides which files a command reaches, and seccomp closes the ways around it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule, TargetArch,
};

/// The first version that governs truncating a file.
const NEEDED: ABI = ABI::V3;
const MAX_FILE_BYTES: u64 = 1 << 30;

#[rustfmt::skip]
const REFUSED: &[i64] = &[
    // The network and Unix sockets.
    libc::SYS_socket, libc::SYS_io_uring_setup,
    // Leaving the process group.
    libc::SYS_setsid, libc::SYS_setpgid,
    // Memory that no process is seen to hold.
    libc::SYS_memfd_create,
    // Other processes, and the keys and queues that they share.
    libc::SYS_ptrace, libc::SYS_process_vm_readv, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd, libc::SYS_keyctl,
    libc::SYS_add_key, libc::SYS_request_key, libc::SYS_shmget, libc::SYS_shmat, libc::SYS_msgget, libc::SYS_msgsnd,
    libc::SYS_msgrcv, libc::SYS_mq_open, libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_unshare, libc::SYS_setns,
];

/// Landlock does not govern a file's mode, owner, times or attributes. These calls succeed and do nothing, since
/// git, tar and cp stop if they fail. The numbers are fchmodat2, setxattrat, removexattrat and file_setattr.
#[rustfmt::skip]
const IGNORED: &[i64] = &[
    libc::SYS_fchmod, libc::SYS_fchmodat, libc::SYS_fchown, libc::SYS_fchownat, libc::SYS_setxattr, libc::SYS_lsetxattr,
    libc::SYS_fsetxattr, libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr, 452, 463, 466, 469,
];

#[cfg(target_arch = "x86_64")]
const OLD_FORMS: &[i64] =
    &[libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const OLD_FORMS: &[i64] = &[];

fn ruleset() -> Result<Ruleset> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let files = strict.handle_access(AccessFs::from_all(NEEDED)).ok();
    let files = files.context("the sandbox needs Linux 6.2 or later, with Landlock turned on")?;
    // From Linux 6.12 on, signals stay inside too.
    Ok(files.set_compatibility(CompatLevel::BestEffort).scope(Scope::Signal)?)
}

pub fn is_available() -> Result<()> {
    TargetArch::try_from(std::env::consts::ARCH).ok().context("the sandbox does not know this processor")?;
    ruleset().map(drop)
}

/// Holds for this thread and all that it starts, and cannot be taken back.
pub fn restrict(readable: &[PathBuf], writable: &Path) -> Result<()> {
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    // It fails only where the limit is lower already.
    let _ = setrlimit(Resource::Fsize, Rlimit { current: Some(MAX_FILE_BYTES), maximum: Some(MAX_FILE_BYTES) });
    // A link or a pipe left in `files/` could lead crab itself astray.
    let special =
        AccessFs::MakeSym | AccessFs::MakeFifo | AccessFs::MakeSock | AccessFs::MakeChar | AccessFs::MakeBlock;
    ruleset()?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEEDED)))?
        .add_rules(path_beneath_rules([writable, Path::new("/dev/null")], AccessFs::from_all(NEEDED) & !special))?
        .restrict_self()?;
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    let when = |argument, comparison, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Qword, comparison, value as u64)?])
    };
    // Half of a datagram pair can write to any socket. The kernel takes "raw" to mean the same.
    let pair_of = |kind| when(1, SeccompCmpOp::MaskedEq(0xf), kind);
    let pairs = (libc::SYS_socketpair, vec![pair_of(libc::SOCK_DGRAM)?, pair_of(libc::SOCK_RAW)?]);
    let others_limits = (libc::SYS_prlimit64, vec![when(0, SeccompCmpOp::Ne, 0)?]);
    answer_with(libc::EPERM, REFUSED, [pairs, others_limits])?;
    answer_with(0, &[IGNORED, OLD_FORMS].concat(), [(libc::SYS_utimensat, vec![when(1, SeccompCmpOp::Ne, 0)?])])
}

/// Has the kernel give this error number for some calls `always`, and for others when a rule matches.
fn answer_with(error: i32, always: &[i64], sometimes: impl IntoIterator<Item = (i64, Vec<SeccompRule>)>) -> Result<()> {
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> =
        always.iter().map(|&call| (call, Vec::new())).chain(sometimes).collect();
    if cfg!(target_arch = "x86_64") {
        // The x32 ABI has the same calls under other numbers.
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (call | 0x4000_0000, rules)));
    }
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(error as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
