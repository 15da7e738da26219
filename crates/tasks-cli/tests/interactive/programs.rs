//! Real programs, each driven to its end with no pattern and no delay.

use std::fs;

use serde_json::json;

use crate::{dialogue::Dialogue, support::Lab};

const REPOSITORY: &str = "git init -q; git config user.name T; git config user.email t@example.com";

#[test]
#[ignore = "needs gdb and cc"]
fn gdb_steps_through_a_program() {
    let lab = Lab::new();
    let source = "#include <unistd.h>\nint main() {\n  int n = 6;\n  usleep(300000);\n  n *= 7;\n  return n;\n}\n";
    fs::write(lab.dir.join("app.c"), source).unwrap();
    let mut gdb = Dialogue::start(&lab, "cc -g app.c -o app && gdb -q -nx ./app");
    gdb.asks("(gdb)").say("break main\nrun").asks("int n = 6");
    gdb.say("next").asks("usleep").say("next").asks("n *= 7").say("next").asks("return n");
    gdb.say("print n").asks("= 42").say("quit").asks("Quit anyway?").say("y").ends(0, "");
}

#[test]
#[ignore = "needs python3"]
fn python_evaluates_waits_and_is_interrupted() {
    let lab = Lab::new();
    let mut python = Dialogue::start(&lab, "python3 -q");
    python.asks(">>>").say("6 * 7").asks("42").press("up").asks("6 * 7").press("enter").asks("42");
    python.say("import time; time.sleep(0.5); print(2 ** 10)").asks("1024");
    python.send(json!({ "text": "print(3 ** 5); time.sleep(600)", "wait_for": "243" }));
    python
        .press("ctrl-c")
        .asks("KeyboardInterrupt")
        .say("5 ** 3")
        .asks("125")
        .press("ctrl-d")
        .ends(0, "");
}

#[test]
#[ignore = "needs python3"]
fn getpass_and_pdb_in_a_server_are_questions() {
    let lab = Lab::new();
    let script = "import getpass, socket; s = socket.create_server((\"127.0.0.1\", 0)); \
                  n = len(getpass.getpass()); breakpoint(); pass";
    let mut python = Dialogue::start(&lab, &format!("python3 -c '{script}'"));
    python.asks("Password:").say("tr0ub4dor").asks("(Pdb)");
    assert!(!python.reply.text.contains("tr0ub4dor"));
    python.say("p n * 11").asks("99").say("c").ends(0, "");
}

#[test]
#[ignore = "needs node"]
fn node_evaluates_and_awaits() {
    let lab = Lab::new();
    let mut node = Dialogue::start(&lab, "node");
    node.asks(">").say("[6, 7].reduce((a, b) => a * b)").asks("42");
    node.say("await new Promise(done => setTimeout(done, 800, 2 ** 10))").asks("1024");
    node.say(".exit").ends(0, "");
}

#[test]
#[ignore = "needs less"]
fn less_pages_and_searches() {
    let lab = Lab::new();
    let mut less = Dialogue::start(&lab, "seq 500 >numbers; less numbers");
    assert!(less.asks("numbers").screen().starts_with("1\n2\n"));
    assert!(less.press("pagedown").asks("78").screen().starts_with("40\n41\n"));
    assert!(less.say("/^321").asks("321").screen().starts_with("321\n"));
    less.press("q").ends(0, "");
}

#[test]
#[ignore = "needs git"]
fn git_stages_one_hunk_of_two() {
    let lab = Lab::new();
    let edit = "seq 30 >f; git add f; git commit -qm one; sed -i '1s/.*/first/; 30s/.*/last/' f";
    let mut git = Dialogue::start(&lab, &format!("{REPOSITORY}; {edit}; git add -p"));
    git.asks("(1/2) Stage this hunk").say("y").asks("(2/2) Stage this hunk").say("n").ends(0, "");
    let staged = git.server.run("git diff --cached").output;
    assert!(staged.contains("+first") && !staged.contains("+last"), "{staged}");
}

#[test]
#[ignore = "needs git"]
fn git_opens_no_pager_and_without_a_terminal_no_editor() {
    let mut lab = Lab::new();
    lab.env.insert("PAGER".into(), "less".into());
    let mut git = Dialogue::start(&lab, "seq 500 >f; git -p diff --no-index /dev/null f");
    git.ends(1, "+500");
    let commit = git.server.run(&format!("{REPOSITORY}; git add f; git commit"));
    assert!(commit.status == "failed" && commit.output.contains("use -m"), "{commit:?}");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn ssh_keygen_takes_a_passphrase() {
    let lab = Lab::new();
    let mut keygen = Dialogue::start(&lab, "ssh-keygen -t ed25519 -f key");
    keygen.asks("Enter passphrase").say("correct horse").asks("same passphrase again");
    keygen.say("correct horse").ends(0, "has been saved");
    assert!(!keygen.screen().contains("horse"));
    assert_eq!(keygen.server.run("ssh-keygen -y -P 'correct horse' -f key").status, "completed");
}
