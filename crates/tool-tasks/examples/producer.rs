//! A new kind of task, which waits until something listens on a TCP address.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::json;
use tasks_core::{
    BoxError, Error, Field, Kind, Label, Outcome, Producer, ProducerInfo, Producers, Result,
    TaskContext, Tasks, async_trait,
};
use tasks_local::LocalRegistry;
use tokio::net::{TcpListener, TcpStream};
use tool_tasks::{AllowAll, Tools};

// ANCHOR: producer
// All kinds share one schema, and no built-in field's name will ever start with `x_`.
#[derive(Deserialize)]
struct Probe {
    #[serde(rename = "x_address")]
    address: String,
    #[serde(rename = "x_pause_ms")]
    pause_ms: Option<u64>,
}

struct Prober;

#[async_trait]
impl Producer for Prober {
    type Args = Probe;

    fn info(&self) -> ProducerInfo {
        ProducerInfo::new(Kind::from_static("probe"), "waits until an address takes connections")
            .field(Field::text("x_address", "IP:port to probe").telltale())
            .field(Field::integer("x_pause_ms", "Time between probes"))
    }

    fn check(&self, probe: &Probe) -> Result<Label> {
        match probe.address.parse::<SocketAddr>() {
            Ok(address) => Ok(Label::new(format!("probe {address}")).identity(&probe.address)),
            Err(_) => Err(Error::invalid("x_address must be IP:port, such as 127.0.0.1:5432")),
        }
    }

    async fn run(&self, probe: Probe, cx: TaskContext) -> Result<Outcome, BoxError> {
        let until_up = async {
            while let Err(error) = TcpStream::connect(&probe.address).await {
                cx.note(error.to_string()).await;
                tokio::time::sleep(Duration::from_millis(probe.pause_ms.unwrap_or(1000))).await;
            }
            cx.write(format!("{} is up\n", probe.address)).await;
        };
        tokio::select! {
            () = until_up => Ok(Outcome::success()),
            _ = cx.stopped() => Ok(Outcome::stopped()),
        }
    }
}
// ANCHOR_END: producer

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let database = TcpListener::bind("127.0.0.1:0").await?;
    let address = database.local_addr()?;

    // ANCHOR: register
    let registry = LocalRegistry::new(Producers::new().with(Prober)?)?;
    let tools = Tools::new(Tasks::new(Arc::new(registry), "conversation-1"), AllowAll);
    let arguments = json!({ "x_address": address, "yield_ms": 60_000 });
    let result = tools.call("start_task", arguments).await;
    assert_eq!(result.reports()[0].output, format!("{address} is up\n"));
    // ANCHOR_END: register

    println!("{}", result.text());
    Ok(result.commit().await?)
}
