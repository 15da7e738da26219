//! What URLs and variables resolve to. Nothing here connects.

use std::fs;

use tasks_os::postgres::default_host;

use super::{
    tls::{Mode, Trust},
    *,
};

/// Takes `NAME=VALUE` words.
fn environment(variables: &str) -> Environment {
    let variables = variables.to_owned();
    Environment::of(move |name| {
        let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        pairs.find(|(it, _)| *it == name).map(|(_, value)| value.into())
    })
}

fn resolve(url: &str, variables: &str) -> Address {
    Address::resolve(url, &environment(variables)).unwrap_or_else(|error| panic!("{url}: {error}"))
}

fn refusal(url: &str, variables: &str) -> String {
    let message = Address::resolve(url, &environment(variables)).err().expect(url).to_string();
    assert!(!message.contains("hunter2"), "{message}");
    message
}

#[test]
fn a_wrong_url_is_explained_and_never_quoted() {
    for (url, cause) in [
        ("mysql://me:hunter2@db/x", "begin with"),
        ("host=db password=hunter2", "begin with"),
        ("postgres://me:a@hunter2@db/x", "%40"),
        ("postgres://me:hunter2/a@db/x", "%2F"),
        ("postgres://db/x?password=a@hunter2", "%40"),
        ("postgres://db/x?password=a&hunter2=b", "%26"),
        ("postgres://db/x?password=a&hunter2", "no ="),
        ("postgres://me:hunter2/x", "port"),
        ("postgres://me:hunter2%00@db/x", "NUL"),
        ("postgres://me:hunter2@[::1/x", "IPv6"),
        ("postgres://me:hunter2@db/%FF", "UTF-8"),
        ("postgres://me:hunter2@db/x?sslmode=hunter2", "verify-full"),
        ("postgres://me:hunter2@db/x?colour=red", "colour"),
        ("postgres://a,b/x?hostaddr=127.0.0.1", "each host"),
        ("postgres://a,b/x?port=1,2,3", "each host"),
        ("postgres://%40abstract/x", "abstract"),
        ("postgres://db/x?sslnegotiation=direct", "sslmode"),
        ("postgres://db/x?ssl_max_protocol_version=TLSv1.1", "at least TLSv1.2"),
        ("postgres://db/x?sslmode=prefer&sslrootcert=system", "verify-full"),
        ("postgres://db/x?sslmode=require&sslrootcert=missing.pem", "missing.pem"),
    ] {
        let message = refusal(url, "");
        assert!(message.contains(cause), "{url}: {message}");
    }
}

#[test]
fn the_url_comes_before_the_variables() {
    for (url, address) in [
        ("postgres://", "h:7/d"),
        ("postgresql://db", "db:7/d"),
        ("postgres://:1/x", "h:1/x"),
        ("postgres://db:1/x?port=2&dbname=y", "db:2/y"),
        ("postgres://db/x?port=2", "db:2/x"),
        ("postgres://db/x?port=", "db:5432/x"),
        ("postgres://a,b", "a:5432,b:5432/d"),
        ("postgres://a:1,[::1],[::2]:3", "a:1,[::1]:5432,[::2]:3/d"),
        ("postgres://?host=a,b", "a:7,b:7/d"),
        ("postgres://a,b?port=1,2", "a:1,b:2/d"),
        ("postgres://%2Fmy%20sockets/a%2Fb", "/my sockets:7/a/b"),
    ] {
        let resolved = resolve(url, "PGHOST=h PGPORT=7 PGDATABASE=d");
        assert_eq!(resolved.to_string(), address, "{url}");
    }
}

#[test]
fn the_defaults_are_the_local_server_and_this_users_name() {
    let (address, user) = (resolve("postgres://", "PGHOST= PGPORT="), whoami::username().unwrap());
    assert_eq!(address.to_string(), format!("{}:5432/{user}", default_host()));
    assert_eq!(address.config.get_user(), Some(&*user));
    assert_eq!(address.hosts[0].name_in_password_file(), "localhost");
}

#[test]
fn urls_of_release_1_keep_their_meaning() {
    for (url, address) in [
        (" postgres://me:%FF%zz@db/x?&keepalives_retries=3&connect_timeout=0 ", "db:5432/x"),
        ("postgres:///x?host=a&port=1&host=b&port=2", "a:1,b:2/x"),
        ("postgres://a/x?host=b&port=2", "a:5432,b:2/x"),
        ("postgres://a:1/x?host=/sockets", "a:1,/sockets:1/x"),
        ("postgres:///x?hostaddr=10.0.0.1&hostaddr=10.0.0.2", "10.0.0.1:5432,10.0.0.2:5432/x"),
    ] {
        assert_eq!(resolve(url, "").to_string(), address, "{url}");
    }
    assert_eq!(resolve("postgres://me:%FF%zz@db", "").config.get_password().unwrap(), b"\xff%zz");
    assert!(!resolve("postgres://?hostaddr=10.0.0.1", "PGHOST=/sockets").hosts[0].is_socket());
}

#[test]
fn the_ssl_options_decide_what_is_checked() {
    let file = |checks_name| Trust::File { path: "/a b".into(), checks_name };
    for (query, variables, mode, trust) in [
        ("", "", Mode::Prefer, Trust::Anyone),
        ("", "PGSSLROOTCERT=missing.pem", Mode::Prefer, Trust::Anyone),
        ("ssl=true", "PGSSLMODE=disable", Mode::Require, Trust::Anyone),
        ("", "PGSSLMODE=verify-full PGREQUIRESSL=1", Mode::VerifyFull, Trust::System),
        ("sslmode=verify-ca", "", Mode::VerifyCa, Trust::System),
        ("", "PGSSLROOTCERT=system", Mode::VerifyFull, Trust::System),
        ("sslrootcert=/a%20b", "", Mode::VerifyFull, file(true)),
        ("sslrootcert=/a%20b&sslmode=require", "", Mode::Require, file(false)),
        ("sslrootcert=/a%20b", "PGSSLMODE=disable", Mode::VerifyFull, file(true)),
        ("sslrootcert=/a%20b&sslmode=verify-ca", "", Mode::VerifyCa, file(false)),
    ] {
        let (url, environment) = (format!("postgres://db?{query}"), environment(variables));
        let parameters = Parameters::gather(&url, &environment).unwrap();
        assert_eq!(Mode::of(&parameters).unwrap(), mode, "{query} {variables}");
        assert_eq!(Trust::of(mode, &parameters, &environment).unwrap(), trust);
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name_with_a_way_out_that_works() {
    for &(keyword, harmless, _) in keywords::UNSUPPORTED {
        let message = refusal(&format!("postgres://db?{keyword}=hunter2"), "");
        assert!(message.starts_with(&format!("{keyword} in the database URL cannot be honoured")));
        for value in harmless {
            resolve(&format!("postgres://db?{keyword}={value}"), "");
        }
        let (_, variable) = keywords::KEYWORDS.iter().find(|(it, _)| *it == keyword).unwrap();
        if let Some(variable) = variable {
            let message = refusal("postgres://db", &format!("{variable}=hunter2"));
            assert!(message.contains(variable) && message.contains(&format!("{keyword}=")));
            resolve(&format!("postgres://db?{keyword}="), &format!("{variable}=hunter2"));
        }
    }
}

#[test]
fn a_revocation_list_in_the_home_is_refused() {
    let home = tempfile::tempdir().unwrap();
    let (folder, root) = (home.path().join(".postgresql"), rcgen::generate_simple_self_signed([]));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("root.crt"), root.unwrap().cert.pem()).unwrap();
    fs::write(folder.join("root.crl"), "").unwrap();
    let environment = Environment::of(move |name| (name == "HOME").then(|| home.path().into()));
    let error = Address::resolve("postgres://db", &environment).err().unwrap();
    assert!(error.to_string().contains("root.crl cannot be honoured"), "{error}");
    assert!(Address::resolve("postgres://db?sslcrl=", &environment).is_ok());
}

#[test]
fn the_password_variable_is_a_secret_only_if_it_is_used() {
    let set = environment("PGPASSWORD=hunter2");
    for url in ["postgres://db", "postgres://me:@db"] {
        assert_eq!(secrets_in(url, &set), ["PGPASSWORD"]);
        assert!(secrets_in(url, &environment("")).is_empty());
    }
    for url in ["postgres://me:own@db", "postgres://db?password=own", "postgres://db?password="] {
        assert!(secrets_in(url, &set).is_empty(), "{url}");
    }
}
