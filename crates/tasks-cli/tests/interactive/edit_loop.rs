//! A model's edit loop with the real Vite and `tsc --watch`.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use serde_json::json;

use crate::support::{Lab, Reply, Run, Server, e2e_tool, eventually};

fn project() -> Lab {
    let mut lab = Lab::new();
    let folders = ["interactive/node_modules/.bin", "interactive/conda/bin"].map(e2e_tool);
    let path = format!("{}:{}:{}", folders[0].display(), folders[1].display(), lab.env["PATH"]);
    lab.env.insert("PATH".into(), path);
    let options = json!({ "compilerOptions": { "noEmit": true, "lib": ["es5"], "types": [] } });
    fs::write(lab.dir.join("tsconfig.json"), options.to_string()).unwrap();
    fs::write(lab.dir.join("index.html"), "<script type=module src=/main.ts></script>").unwrap();
    save(&lab, "export const n: number = 1;");
    lab
}

/// Saves as editors do, so that no watcher sees half a file.
fn save(lab: &Lab, source: &str) {
    fs::write(lab.root.join("draft"), source).unwrap();
    fs::rename(lab.root.join("draft"), lab.dir.join("main.ts")).unwrap();
}

fn fetch_main(address: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET /main.ts HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n")
        .unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// What the host's hook tells the model next, which has made no call for it.
#[track_caller]
fn told_by_hook(lab: &Lab, text: &str) -> String {
    let event = json!({ "hook_event_name": "PostToolUse", "session_id": "one", "cwd": lab.dir });
    let mut told = String::new();
    eventually(text, || {
        let mut hook = lab.command(&["hook", "claude"]);
        hook.env("TASKS_OWNER", "project");
        told = Run::of(hook, &event.to_string()).ok();
        told.contains(text)
    });
    told
}

fn start(server: &mut Server, command: &str, more: serde_json::Value) -> Reply {
    let reply = server.run_with(command, more);
    assert!(reply.status == "working" && reply.details.contains("matched"), "{reply:?}");
    reply
}

#[test]
#[ignore = "needs vite and tsc"]
fn each_service_takes_one_call_each_recompile_none_and_a_restart_one() {
    for pty in [false, true] {
        let lab = project();
        let mut server = lab.server(&["--owner", "project"]);
        let vite = json!({ "label": "web", "wait_for_listen": true, "watch": "(?i)transform failed", "pty": pty });
        let web = start(&mut server, "vite --host 127.0.0.1 --port 0", vite);
        let tsc = json!({ "label": "types", "watch": r"Found \d+ errors?", "pty": pty });
        let types = start(&mut server, "tsc --watch", tsc);
        assert!(types.output.contains("Found 0 errors"), "{types:?}");
        assert!(fetch_main(&web.field("listening")).contains("const n = 1"));

        let (broken, fixed) = ("export const n: number = 'one';", "export const n: number = 2;");
        let edits = [(broken, "1 error"), (fixed, "0 errors"), ("export const n = 3;", "0 errors")];
        for (source, found) in edits {
            save(&lab, source);
            let told = told_by_hook(&lab, &format!("Found {found}."));
            assert!(told.contains(&types.id) && !told.contains("TS2322"), "{told}");
        }
        save(&lab, "export const = ;");
        eventually("Vite's error", || fetch_main(&web.field("listening")).contains(" 500 "));
        assert!(told_by_hook(&lab, &web.id).contains("Transform failed"));

        save(&lab, fixed);
        let again = server.call("start_task", json!({ "restart": "web", "yield_ms": 50_000 }));
        assert!(fetch_main(&again.field("listening")).contains("const n = 2"));
        assert!(again.id != web.id && server.notices_of(&web.id).is_empty());
    }
}

#[test]
#[ignore = "needs vite"]
fn vite_moves_to_another_port_and_the_result_says_which() {
    let (lab, holder) = (project(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = holder.local_addr().unwrap().port();
    let command = format!("vite --host 127.0.0.1 --port {port}");
    let mut server = lab.server(&[]);
    let reply = server.run_with(&command, json!({ "wait_for_port": port }));
    assert!(
        reply.details.contains("another port") && !reply.details.contains("matched"),
        "{reply:?}"
    );
    assert!(fetch_main(&reply.field("listening")).contains("const n = 1"));
}
