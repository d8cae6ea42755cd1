//! An outside oracle: real sdists get a small patch, and our wheel must equal the one from `patch` and `pip wheel`.

mod slow;
