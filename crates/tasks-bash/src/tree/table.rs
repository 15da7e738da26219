//! The system's table of processes, from `/proc` or else from `ps`. These calls block.

use std::{
    collections::HashSet,
    fs,
    io::Read,
    path::Path,
    process::{Command, Stdio},
};

use crate::sys;

/// One process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub(crate) pid: i32,
    pub(crate) parent: i32,
    pub(crate) group: i32,
    pub(crate) session: i32,
    /// The device number of its controlling terminal, where `/proc` gives it.
    pub(crate) terminal: u64,
    /// The letter that `ps` shows.
    pub(crate) state: char,
    pub(crate) name: String,
}

impl Member {
    pub(crate) fn is_zombie(&self) -> bool {
        matches!(self.state, 'Z' | 'X')
    }

    pub(crate) fn describe(&self) -> String {
        format!("{} {}", self.pid, self.name)
    }

    /// The process or thread whose `/proc` folder this is.
    pub(crate) fn read(folder: &str) -> Option<Self> {
        Self::from_stat(&read(&format!("{folder}/stat"))?)
    }

    fn from_stat(stat: &str) -> Option<Self> {
        let (pid, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        let state = fields.next()?.chars().next()?;
        let mut number = || fields.next()?.parse::<i32>().ok();
        let (parent, group, session) = (number()?, number()?, number()?);
        let terminal = number()?.cast_unsigned().into();
        Some(Self {
            pid: pid.parse().ok()?,
            parent,
            group,
            session,
            terminal,
            state,
            name: name.into(),
        })
    }

    fn from_ps(line: &str) -> Option<Self> {
        let mut fields = line.split_whitespace();
        let mut number = || fields.next()?.parse::<i32>().ok();
        let (pid, parent, group) = (number()?, number()?, number()?);
        let state = fields.next()?.chars().next()?;
        let name = fields.collect::<Vec<_>>().join(" ").rsplit('/').next()?.into();
        let session = sys::session_of(pid)?;
        Some(Self { pid, parent, group, session, terminal: 0, state, name })
    }
}

/// A file of `/proc`. A process chooses its own name, so it need not be UTF-8.
pub(crate) fn read(path: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(512);
    // `take` spares the calls that ask for a size, which these files do not have.
    fs::File::open(path).ok()?.take(16 << 20).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The entries of a folder that are numbers: processes, threads or descriptors.
pub(crate) fn numbered(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The inodes of a process's open files of one kind: `pipe` or `socket`.
pub(crate) fn open_inodes(pid: i32, kind: &str) -> Vec<u64> {
    let inode = |fd| {
        let link = fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()?;
        link.to_str()?.strip_prefix(kind)?.strip_prefix(":[")?.strip_suffix(']')?.parse().ok()
    };
    numbered(&format!("/proc/{pid}/fd")).filter_map(inode).collect()
}

/// Names the other processes that hold a pipe open.
pub(crate) fn holders(pipe: u64) -> Vec<String> {
    // A child of the host holds all its descriptors until it executes.
    let own = std::process::id().cast_signed();
    let others = all().into_iter().filter(|it| it.pid != own && it.parent != own);
    others
        .filter(|it| open_inodes(it.pid, "pipe").contains(&pipe))
        .map(|it| it.describe())
        .collect()
}

/// Every process.
pub(crate) fn all() -> Vec<Member> {
    let members = numbered("/proc").filter_map(|pid| Member::read(&format!("/proc/{pid}")));
    Some(members.collect::<Vec<_>>()).filter(|all| !all.is_empty()).unwrap_or_else(from_ps)
}

fn from_ps() -> Vec<Member> {
    let mut ps = Command::new("/bin/ps");
    ps.args(["-A", "-opid=", "-oppid=", "-opgid=", "-ostat=", "-ocomm="]).stdin(Stdio::null());
    let listing = ps.output().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing).lines().filter_map(Member::from_ps).collect()
}

/// The descendants of `root`, parents first, without the branches that `skip` names.
pub(crate) fn descendants(root: i32, skip: impl Fn(i32) -> bool) -> Vec<Member> {
    // Not every kernel is built to list a thread's children.
    let table = (!Path::new("/proc/thread-self/children").exists()).then(all);
    let children = |parent: i32| -> Vec<i32> {
        if let Some(table) = &table {
            return table.iter().filter(|it| it.parent == parent).map(|it| it.pid).collect();
        }
        let threads = numbered(&format!("/proc/{parent}/task"));
        let lists = threads.filter_map(|id| read(&format!("/proc/{parent}/task/{id}/children")));
        lists.collect::<String>().split(' ').filter_map(|pid| pid.parse().ok()).collect()
    };
    let (mut found, mut seen, mut parents) = (Vec::new(), HashSet::new(), vec![root]);
    while let Some(parent) = parents.pop() {
        for pid in children(parent).into_iter().filter(|&pid| !skip(pid) && seen.insert(pid)) {
            // If its parent differs now, the pid may have gone to a stranger.
            let ours = |it: &Member| it.parent == parent || it.parent == root;
            if let Some(member) = Member::read(&format!("/proc/{pid}")).filter(ours) {
                found.push(member);
                parents.push(pid);
            }
        }
    }
    found
}

/// The Unix sessions of one tree: its first, and those that its members were seen to start.
pub(crate) struct Sessions(Vec<i32>);

impl Sessions {
    pub(crate) fn new(first: i32) -> Self {
        Self(vec![first])
    }

    /// The tree's processes in `table`, but for zombies.
    pub(crate) fn select(&mut self, mut table: Vec<Member>) -> Vec<Member> {
        let mut members: Vec<Member> = Vec::new();
        loop {
            let belongs = |it: &mut Member| {
                self.0.contains(&it.session) || members.iter().any(|known| known.pid == it.parent)
            };
            let more: Vec<_> = table.extract_if(.., belongs).collect();
            if more.is_empty() {
                break;
            }
            self.0.extend(more.iter().map(|member| member.session));
            self.0.dedup();
            members.extend(more);
        }
        // An empty session's id is free for a stranger to take.
        self.0 = members.iter().map(|member| member.session).collect();
        self.0.dedup();
        members.retain(|member| !member.is_zombie());
        members
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(pid: i32, parent: i32, session: i32) -> Member {
        Member::from_stat(&format!("{pid} (x) S {parent} {session} {session} 0")).unwrap()
    }

    fn pids(members: Vec<Member>) -> Vec<i32> {
        members.iter().map(|member| member.pid).collect()
    }

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let member = Member::from_stat("70 (a) Z 1 1 1 (b) S 60 70 50 34816 70").unwrap();
        assert_eq!((member.state, member.parent, member.group, member.session), ('S', 60, 70, 50));
    }

    #[test]
    fn a_session_that_was_seen_is_followed_until_it_is_empty() {
        let mut sessions = Sessions::new(10);
        let table =
            vec![member(12, 11, 12), member(10, 2, 10), member(11, 10, 10), member(5, 1, 5)];
        assert_eq!(pids(sessions.select(table)), [10, 11, 12]);
        assert_eq!(pids(sessions.select(vec![member(13, 1, 12)])), [13]);
        assert_eq!(pids(sessions.select(vec![member(10, 1, 10)])), [0; 0]);
    }

    #[test]
    #[ignore = "needs ps"]
    fn ps_agrees_with_proc() {
        let own = Member::read("/proc/self").unwrap();
        let listed = from_ps().into_iter().find(|member| member.pid == own.pid).unwrap();
        assert_eq!(Member { state: own.state, terminal: own.terminal, ..listed }, own);
    }

    /// There the session and the group are 0, as they are for some children of `init`.
    #[test]
    #[ignore = "needs ps and bubblewrap"]
    fn ps_agrees_with_proc_in_a_pid_namespace() {
        let inner = Command::new("bwrap")
            .args(["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc"])
            .arg(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", "tree::table::tests::ps_agrees_with_proc"])
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&inner.stdout).contains("ok. 1 passed"), "{inner:?}");
    }
}
