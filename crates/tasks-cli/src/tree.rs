//! Tasks in the order of a tree: each is followed by those that it has started.

use std::collections::{HashMap, HashSet};

use tasks_core::{Snapshot, TaskId};

/// A task, and where it is in the tree.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub(crate) task: Snapshot,
    /// The lines that lead to it, such as `├─ `. They are empty at the top.
    pub(crate) branch: String,
}

/// Those with no parent among `tasks` keep their order. Children are in the order of their starts.
pub(crate) fn arrange(tasks: Vec<Snapshot>) -> Vec<Node> {
    let listed: HashSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
    let mut children = HashMap::<Option<TaskId>, Vec<Snapshot>>::new();
    for task in tasks {
        let parent = task.parent.clone().filter(|id| listed.contains(id) && *id != task.id);
        children.entry(parent).or_default().push(task);
    }
    let mut nodes = Vec::new();
    for task in children.remove(&None).unwrap_or_default() {
        add(Node { task, branch: String::new() }, "", &mut children, &mut nodes);
    }
    nodes
}

fn add(
    node: Node,
    indent: &str,
    children: &mut HashMap<Option<TaskId>, Vec<Snapshot>>,
    nodes: &mut Vec<Node>,
) {
    let mut own = children.remove(&Some(node.task.id.clone())).unwrap_or_default();
    nodes.push(node);
    own.reverse();
    own.sort_by_key(|task| task.created_at);
    let count = own.len();
    for (task, place) in own.into_iter().zip(1..) {
        let (branch, below) =
            if place == count { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let node = Node { task, branch: format!("{indent}{branch}") };
        add(node, &format!("{indent}{below}"), children, nodes);
    }
}
