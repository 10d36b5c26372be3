//! Reads pull requests from wherever they can be had, and writes what was read to the ledgers.

use std::collections::{BTreeMap, HashMap};

use super::upstream;
use crate::error::{Code, Error, Result};
use crate::github::reading::Reading;
use crate::github::{GitHub, concurrently};
use crate::ledger::pr::{self, Origin, Pr, PrRecord, Via};
use crate::ledger::pr_key::PrKey;
use crate::ledger::{self, Entry, Index, Scope, SessionId, SessionRecord};
use crate::ops::Call;

/// One result for each key: from the API, or from the proxied server when no token gets in.
pub fn read(call: &Call, github: &GitHub, keys: &[PrKey]) -> Vec<Result<Reading>> {
    let results: Vec<_> = keys.iter().zip(github.read_prs(keys)).collect();
    let Some(server) = &call.upstream else { return results.into_iter().map(|(_, read)| read).collect() };
    concurrently(&results, |(key, direct)| match direct {
        Err(refusal) if is_refusal(refusal) && key.repo().host() == server.host() => {
            upstream::read(server.as_ref(), key, &call.cancel).map_err(|failure| Error {
                message: format!("{}; the proxied server failed too: {}", refusal.message, failure.message),
                ..refusal.clone()
            })
        }
        other => other.clone(),
    })
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.code, Code::NotAuthenticated | Code::NotAllowed | Code::NotFound | Code::UnknownHost)
}

/// Reads one PR, again after each of `pauses` while GitHub has not decided whether it can merge.
pub fn read_decided(call: &Call, github: &GitHub, key: &PrKey, pauses: &[u64]) -> Result<Reading> {
    let once = || read(call, github, std::slice::from_ref(key)).remove(0);
    let mut reading = once()?;
    for &pause in pauses {
        if !reading.is_undecided() {
            break;
        }
        github.clock.pause(pause)?;
        reading = once().unwrap_or(reading);
    }
    Ok(reading)
}

pub fn record_of(asked: &PrKey, reading: &Reading, via: Via) -> PrRecord {
    let known = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    PrRecord {
        title: known(&reading.title),
        branch: known(&reading.branch),
        head_repo: reading.head_repo.clone(),
        status: Some(reading.status.clone()),
        renamed_from: (*asked != reading.key).then(|| asked.clone()),
        ..PrRecord::new(reading.key.clone(), Origin::Referenced, via)
    }
}

/// Writes `record` to the caller's ledger, and gives all that is then known of that PR.
pub fn keep(call: &Call, record: PrRecord) -> Result<Pr> {
    let key = record.key.clone();
    call.record(vec![Entry::Pr(record.into())])?;
    session_prs(call).into_iter().find(|pr| pr.has_key(&key)).ok_or_else(|| {
        let hint = format!("check {}", call.home.sessions().display());
        Error::new(Code::IoFailed, format!("{key} was recorded, but cannot be read back"), hint)
    })
}

pub fn session_prs(call: &Call) -> Vec<Pr> {
    pr::fold(&Index::load(&call.home).read(&Scope::Session(call.session.id.clone())).0)
}

/// Brings the ledgers that hold `known` PRs up to date, without touching those PRs.
pub fn update_holders<'a>(
    call: &Call,
    known: &[Pr],
    readings: impl Iterator<Item = (&'a PrKey, &'a Reading)>,
) -> Result<()> {
    let holders: HashMap<_, _> = known.iter().map(|pr| (&pr.key, &pr.sessions)).collect();
    let records = readings.flat_map(|(asked, reading)| {
        let record = PrRecord { refresh: true, ..record_of(asked, reading, impersonal(call)) };
        holders.get(asked).copied().into_iter().flatten().map(move |session| (session, record.clone()))
    });
    append_to_others(call, records)
}

/// For another session's ledger, where the caller's agent and call mean nothing.
pub fn impersonal(call: &Call) -> Via {
    Via { tool: call.tool.clone(), tool_call_id: None, agent_id: None }
}

/// Each ledger, which must exist, is written once.
pub fn append_to_others<'a>(
    call: &Call,
    records: impl Iterator<Item = (&'a SessionId, PrRecord)>,
) -> Result<()> {
    let mut ledgers: BTreeMap<&SessionId, Vec<Entry>> = BTreeMap::new();
    for (session, record) in records {
        ledgers.entry(session).or_default().push(Entry::Pr(record.into()));
    }
    ledgers.retain(|session, _| ledger::is_started(&call.home, session));
    let append = |(id, entries): (&SessionId, _)| {
        ledger::append(&call.home, &SessionRecord::bare(id.clone()), entries)
    };
    ledgers.into_iter().try_for_each(append)
}
