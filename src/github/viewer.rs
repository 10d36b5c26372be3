//! Asks GitHub whom each token belongs to.

use serde_json::json;

use super::{Clock, GitHub, concurrently};
use crate::accounts::{Account, Accounts};
use crate::error::Result;
use crate::settings::Home;
use crate::system::Cancel;

pub struct AccountCheck {
    pub host: String,
    /// Where the token came from.
    pub source: String,
    /// Its login, or why GitHub refused it.
    pub outcome: Result<String>,
}

/// One request for each token of each known host.
pub fn check_accounts(home: &Home) -> Result<Vec<AccountCheck>> {
    let github = GitHub::new(home, Accounts::load(home)?, Clock::start(&Cancel::default(), None));
    let mut tokens = Vec::new();
    for host in github.accounts.known_hosts() {
        for account in github.accounts.of_host(&host) {
            tokens.extend(github.access(&host, account)?);
        }
    }
    let query = include_str!("queries/viewer.graphql");
    Ok(concurrently(&tokens, |access| AccountCheck {
        host: access.host.clone(),
        source: match &access.account {
            Account::Gh(login) => format!("gh account {login}"),
            other => other.to_string(),
        },
        outcome: github
            .operation(access, (query, json!({})), "/viewer/login")
            .map_err(|failure| failure.error),
    }))
}
