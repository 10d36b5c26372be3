//! Cancellation for blocking code.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::error::{Code, Error, Result};

/// Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<(Mutex<bool>, Condvar)>);

impl Cancel {
    pub fn cancel(&self) {
        let (flag, changed) = &*self.0;
        *flag.lock().unwrap_or_else(PoisonError::into_inner) = true;
        changed.notify_all();
    }

    /// Sleeps, but fails as soon as the call is cancelled.
    pub fn sleep(&self, time: Duration) -> Result<()> {
        let (flag, changed) = &*self.0;
        let flag = flag.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = changed.wait_timeout_while(flag, time, |cancelled| !*cancelled);
        if *waited.unwrap_or_else(PoisonError::into_inner).0 {
            return Err(Error::new(Code::Cancelled, "the call was cancelled", "call again to carry on"));
        }
        Ok(())
    }

    pub fn check(&self) -> Result<()> {
        self.sleep(Duration::ZERO)
    }
}
