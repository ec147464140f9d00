//! A costly result that requests share for a short time.

use std::{
    any::Any,
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

pub(in crate::app) struct Shared<Key>(Mutex<HashMap<Key, Slot>>);

#[derive(Default, Clone)]
struct Slot {
    kept: Option<Kept>,
    /// Held by the one request that works the value out.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
struct Kept {
    value: Arc<dyn Any + Send + Sync>,
    /// When the work on it began.
    at: Instant,
    life: Duration,
}

impl Slot {
    /// The value, unless more than `share` of its life has passed.
    fn within<T: Any + Send + Sync>(&self, share: f64) -> Option<Arc<T>> {
        self.kept.clone().filter(|kept| kept.at.elapsed() < kept.life.mul_f64(share))?.value.downcast().ok()
    }
}

impl<Key> Default for Shared<Key> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Hash + Eq + Clone> Shared<Key> {
    /// `work` gives the value and its life. In the second half of that life one request renews the value, while the
    /// others still get the old one and need not wait.
    pub async fn get<T: Any + Send + Sync, E>(
        &self,
        key: Key,
        work: impl Future<Output = Result<(T, Duration), E>>,
    ) -> Result<Arc<T>, E> {
        let slot = self.slot(&key);
        let _turn = match (slot.within(0.5), slot.turn.try_lock(), slot.within(1.0)) {
            (Some(value), ..) | (_, Err(_), Some(value)) => return Ok(value),
            (_, Ok(turn), _) => turn,
            (_, Err(_), None) => slot.turn.lock().await,
        };
        if let Some(value) = self.slot(&key).within(0.5) {
            return Ok(value);
        }
        let (at, (value, life)) = (Instant::now(), work.await?);
        let (value, mut slots) = (Arc::new(value), self.slots());
        slots.retain(|_, slot| Arc::strong_count(&slot.turn) > 1 || slot.within::<T>(1.0).is_some());
        slots.entry(key).or_default().kept = Some(Kept { value: value.clone(), at, life });
        Ok(value)
    }

    fn slot(&self, key: &Key) -> Slot {
        self.slots().entry(key.clone()).or_default().clone()
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<Key, Slot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test]
    async fn a_value_is_worked_out_once_renewed_early_and_never_given_after_its_life() {
        let shared = Shared::default();
        let get = async |key: &'static str, value: u8| {
            let work = async {
                tokio::task::yield_now().await;
                Ok::<_, ()>((value, 100 * SECOND))
            };
            *shared.get(key, work).await.unwrap()
        };
        let let_pass = |seconds: u32| {
            shared
                .slots()
                .values_mut()
                .filter_map(|slot| slot.kept.as_mut())
                .for_each(|kept| kept.at -= seconds * SECOND);
        };
        assert_eq!(tokio::join!(biased; get("a", 1), get("a", 2), get("b", 3)), (1, 1, 3));
        let_pass(20);
        assert_eq!(get("a", 4).await, 1);
        let_pass(40);
        assert_eq!(tokio::join!(biased; get("a", 5), get("a", 6)), (5, 1));
        let_pass(100);
        assert_eq!(tokio::join!(biased; get("a", 7), get("a", 8)), (7, 7));
        assert_eq!(shared.slots().len(), 1);
    }
}
