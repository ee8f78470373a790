package rig

// A key for --hash-key, and the hashes of "Ada", "Bo" and 42 under it, as
// `openssl dgst -sha256 -hmac` gives them.
const (
	HashKey   = "0123456789abcdef"
	HashOfAda = "9bc245ae8032d0b6c5fca2e91bbe82682c2e07656f8ebc09906bf20ee6825e25"
	HashOfBo  = "5ec51a99d5695fb13ac3436d50652e4f38ec900bee4526295e13d044aad668b9"
	HashOf42  = "8d24a2a526d5f556469db8b6280e3a7b877a41155ca536be3a1f2a9d2be0eacd"
)

// ReleaseWithoutEvidence is the last release whose state and targets had no evidence.
const ReleaseWithoutEvidence = "765a61abdfc708eaaf2f6eb2b05c13072e769d9f"
