//! The programs that the tests run as commands.

use std::{
    env,
    fs::File,
    io::{self, IsTerminal, Write},
    net::TcpListener,
    path::Path,
    process::{self, Child, Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tasks_os::signals::ExitRequests;

/// A file that goes with its test's folder. An actor that waits exits once it is gone.
pub(crate) const WHILE_TESTING: &str = "testing";

pub(crate) fn act(role: &[&str]) {
    match *role {
        ["show", ref words @ ..] => {
            let (folder, greeting) = (env::current_dir().unwrap(), env::var("Greeting").ok());
            println!("{}", json!({ "words": words, "folder": folder, "greeting": greeting }));
        }
        ["exit", code] => {
            println!("to stdout");
            eprintln!("to stderr");
            process::exit(code.parse().unwrap());
        }
        ["count", last] => {
            let lines = (1..=last.parse().unwrap()).map(|number: u32| format!("line {number}\n"));
            print!("{}", String::from_iter(lines));
        }
        ["serve", port] => {
            let listener = TcpListener::bind(("127.0.0.1", port.parse().unwrap())).unwrap();
            // Wine learns whose a socket is only when an option of it is read.
            listener.ttl().unwrap();
            print!("ready\r\n");
            until("go");
            println!("done");
        }
        ["third-time"] => {
            let mut runs = File::options().create(true).append(true).open("runs").unwrap();
            runs.write_all(b".").unwrap();
            println!("{}", if runs.metadata().unwrap().len() < 3 { "queued" } else { "success" });
        }
        ["spin"] => while Path::new(WHILE_TESTING).exists() {},
        ["measure"] => println!("{} bytes", io::copy(&mut io::stdin(), &mut io::sink()).unwrap()),
        ["greet"] => {
            println!("terminal: {}", io::stdin().is_terminal() && io::stdout().is_terminal());
            let (name, town) = (ask("Your name? "), ask("Your town? "));
            println!("Hello, {name} of {town}");
        }
        ["tidy"] => with_exit_requests(async |mut requests| {
            println!("ready");
            let code = requests.next().await;
            println!("cleaned up after {code}");
        }),
        // Three processes that ignore requests to exit. One is a daemon.
        ["family", then] => {
            drop(spawn("stay"));
            spawn("abandon").wait().unwrap();
            match then {
                "stay" => act(&["stay"]),
                _ => until("go"),
            }
        }
        ["abandon"] => drop(spawn("daemon")),
        ["daemon"] => {
            #[cfg(unix)]
            rustix::process::setsid().unwrap();
            act(&["stay"]);
        }
        ["stay"] => with_exit_requests(async |_requests| {
            let mut pids = File::options().create(true).append(true).open("pids").unwrap();
            pids.write_all(format!("{}\n", process::id()).as_bytes()).unwrap();
            until("never");
        }),
        ["agent"] => {
            io::stdin().lines().for_each(|line| answer_as_agent(&line.unwrap().parse().unwrap()))
        }
        _ => panic!("no such role: {role:?}"),
    }
}

fn until(file: &str) {
    while !Path::new(file).exists() && Path::new(WHILE_TESTING).exists() {
        thread::sleep(Duration::from_millis(20));
    }
}

fn ask(prompt: &str) -> String {
    print!("{prompt}");
    io::stdout().flush().unwrap();
    io::stdin().lines().next().unwrap().unwrap()
}

fn spawn(role: &str) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["act", role]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(windows)]
    if role == "daemon" {
        use std::os::windows::process::CommandExt;
        const DETACHED: u32 = 0x8;
        const BREAK_AWAY_FROM_JOB: u32 = 0x100_0000;
        let escaped = command.creation_flags(DETACHED | BREAK_AWAY_FROM_JOB).spawn();
        return escaped.or_else(|_| command.creation_flags(DETACHED).spawn()).unwrap();
    }
    command.spawn().unwrap()
}

fn with_exit_requests(role: impl AsyncFnOnce(ExitRequests)) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { role(ExitRequests::all().unwrap()).await });
}

/// An ACP agent that shouts its prompt back.
fn answer_as_agent(request: &Value) {
    let result = match request["method"].as_str() {
        Some("initialize") => json!({ "protocolVersion": 1 }),
        Some("session/new") => json!({ "sessionId": "1" }),
        Some("session/prompt") => {
            let text = request["params"]["prompt"][0]["text"].as_str().unwrap().to_uppercase();
            let update = json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": text } });
            let params = json!({ "sessionId": "1", "update": update });
            println!(
                "{}",
                json!({ "jsonrpc": "2.0", "method": "session/update", "params": params })
            );
            json!({ "stopReason": "end_turn" })
        }
        _ => return,
    };
    println!("{}", json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
}
