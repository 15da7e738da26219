//! What fills in for a URL: variables, services and password files. `psql` must agree.

use super::{operator::insist_on, *};

/// The name of a new database, and someone whose variables lead to its server.
fn at_shared() -> (String, Operator) {
    let name = SHARED.database().rsplit('/').next().unwrap().to_owned();
    let me = Operator::new().with("PGHOST", "127.0.0.1").with("PGPORT", SHARED.port.to_string());
    (name, me.with("PGUSER", "tasks"))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn variables_give_what_the_url_leaves_out() {
    let (name, me) = at_shared();
    let (me, url) = (me.with("PGPASSWORD", PASSWORD), format!("postgres:///{name}"));
    me.connects(&url).await;
    me.connects(&format!("postgres://tasks:@127.0.0.1/{name}")).await;
    me.with("PGDATABASE", &name).connects("postgres://").await;
    me.with("PGHOST", "db.invalid").with("PGHOSTADDR", "127.0.0.1").connects(&url).await;
    me.is_refused("postgres://", r#"database "tasks" does not exist"#).await;
    me.is_refused(&format!("{url}?password="), "asks for a password").await;
    me.with("PGREQUIRESSL", "1").is_refused(&url, "does not support TLS").await;
    me.with("PGCHANNELBINDING", "require").is_refused(&url, "channel binding").await;
    me.with("PGGSSENCMODE", "require").is_refused(&url, "PGGSSENCMODE").await;

    let strict = me.with("PGSSLMODE", "verify-full");
    strict.is_refused(&url, "does not support TLS").await;
    let wrong = strict.with("PGUSER", "nobody").with("PGPASSWORD", "no").with("PGDATABASE", "none");
    wrong.connects(&format!("{}?sslmode=disable", SHARED.url(&name))).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn variables_set_up_every_session_but_cannot_undo_our_settings() {
    let url = SHARED.database();
    let theirs = [("application_name", "mine"), ("work_mem", "5MB"), ("timezone", "Asia/Tokyo")];
    insist_on(&url, &[&theirs[..], &[("statement_timeout", "10s")]].concat()).await;
    let me = Operator::new().with("PGAPPNAME", "mine").with("PGTZ", "Asia/Tokyo");
    me.with("PGOPTIONS", "-c work_mem=5MB -c statement_timeout=1h").runs_a_task(&url).await;
    assert!(me.refusal(&url).await.contains("check constraint"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_service_comes_between_the_url_and_the_variables() {
    let (name, me) = at_shared();
    let service = format!("[jobs]\n# Ours.\nuser=tasks\n password={PASSWORD}\ndbname={name}\n");
    me.write(".pg_service.conf", &format!("[other]\nuser=other\n{service}[last]\nnonsense"));
    let me = me.with("PGUSER", "nobody");
    me.connects("postgres://?service=jobs").await;
    me.with("PGSERVICE", "jobs").connects("postgres://").await;
    me.is_refused("postgres:///missing?service=jobs", r#""missing" does not exist"#).await;
    me.is_refused("postgres://?service=last", "line 9").await;

    let me = me.with("PGSERVICEFILE", me.write("empty", "")).with("PGSYSCONFDIR", me.path(""));
    me.is_refused("postgres://?service=jobs", "no service file defines").await;
    me.write("pg_service.conf", &service);
    me.connects("postgres://?service=jobs").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_private_password_file_is_searched_for_each_host() {
    let ((name, me), port) = (at_shared(), SHARED.port);
    let url = format!("postgres:///{name}");
    me.is_refused(&url, ".pgpass was not found").await;
    me.write(".pgpass", &format!("first:*:*:*:no\n127.0.0.1:{port}:{name}:tasks:{PASSWORD}\n"));
    me.connects(&url).await;
    me.is_refused("postgres:///postgres", "has no password for this host").await;
    me.with("PGPASSWORD", "no").is_refused(&url, "authentication failed").await;

    // The first host is a folder with no socket in it.
    let hosts = format!("{},127.0.0.1", me.path("").display());
    me.with("PGHOST", hosts).connects(&url).await;
    let first = me.with("PGHOST", "first").with("PGHOSTADDR", "127.0.0.1");
    first.is_refused(&url, "the password is from").await;
    first
        .with("PGPASSFILE", me.write("named", &format!("*:*:*:*:{PASSWORD}")))
        .connects(&url)
        .await;

    me.chmod(".pgpass", 0o640);
    me.is_refused(&url, "chmod 600").await;
    me.connects(&SHARED.url(&name)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_new_password_in_the_file_is_used_without_a_restart() {
    let (name, me) = at_shared();
    let admin = SHARED.url(&name);
    sql(&admin, "CREATE ROLE rotating SUPERUSER LOGIN PASSWORD 'old'");
    me.write(".pgpass", "*:*:*:*:old");
    let tasks = front_end(me.builder(&format!("postgres://rotating@/{name}")).in_process()).await;

    sql(&admin, "ALTER ROLE rotating PASSWORD 'new'");
    me.write(".pgpass", "*:*:*:*:new");
    let sessions = "FROM pg_stat_activity WHERE usename = 'rotating'";
    sql(&admin, &format!("SELECT pg_terminate_backend(pid, 60000) {sessions}"));
    let task = tasks.start(Script::new().write("done\n")).await.unwrap();
    assert_eq!(outcome(&task).await, Status::Completed);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_socket_needs_no_tls_and_the_user_is_the_systems_by_default() {
    // A relative folder starts at `data`.
    let cluster = Cluster::start("fsync = off\nunix_socket_directories = '..'");
    let login = whoami::username().unwrap();
    let role = format!(r#"CREATE ROLE "{login}" LOGIN PASSWORD '{PASSWORD}'"#);
    sql(&cluster.url("postgres"), &format!(r#"{role}; CREATE DATABASE "{login}" OWNER "{login}""#));
    let me = Operator::new().with("PGPORT", cluster.port.to_string());
    let folder = cluster.folder.to_str().unwrap();
    me.write(".pgpass", &format!("localhost:*:*:*:no\n{folder}:*:{login}:{login}:{PASSWORD}"));
    me.with("PGHOST", folder).with("PGSSLMODE", "verify-full").connects("postgres://").await;
    me.connects(&format!("postgres://?host={folder}")).await;
    me.connects(&format!("postgres://{}", folder.replace('/', "%2F"))).await;
}
