//! Throwaway certificate authorities.
