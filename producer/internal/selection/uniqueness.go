package selection

// Uniqueness says what keeps two rows from having the same key.
type Uniqueness string

// The kinds of uniqueness. An entry of table-settings that sets none has the empty one.
const (
	// UniqueByIndex is the default: a unique index does.
	UniqueByIndex Uniqueness = "index"
	// Vouched means that the user vouches for the key, where no index does.
	Vouched Uniqueness = "vouched"
	// Shared means that nothing does, so the topic must not be compacted.
	Shared Uniqueness = "shared"
)

// SharesKey reports whether many rows may have the same key.
func (s TableSettings) SharesKey() bool { return s.KeyUniqueness == Shared }

// LacksIndex reports whether the key need not be that of a unique index.
func (s TableSettings) LacksIndex() bool { return s.KeyUniqueness == Vouched || s.SharesKey() }
