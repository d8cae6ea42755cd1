//! Python environments, compilers and GPU SDKs.
