package offsets

import (
	"maps"
	"slices"
)

// Method is a way to publish something else in place of a column's values. Each is
// spelt as its key under table-settings.
type Method string

// The methods, from the one that reveals least to the one that reveals most.
const (
	// Stars replaces every value, NULL too, with asterisks.
	Stars Method = "mask"
	// KeyedHash is the HMAC-SHA256 of a value of any type.
	KeyedHash Method = "hash"
	// SaltedHash is Debezium's hash of a text.
	SaltedHash Method = "salted-hash"
	// Truncation keeps the beginning of a text or binary value.
	Truncation Method = "truncate"
)

// Mask says how a column's values are replaced. It has no secret.
type Mask struct {
	Method Method `json:"method"`
	// Length is the number of asterisks, or of the characters or digits that are kept.
	Length int `json:"length,omitempty"`
	// Algorithm and Version are those of a SaltedHash.
	Algorithm string `json:"algorithm,omitempty"`
	Version   int    `json:"version,omitempty"`
	// SecretID identifies the key or the salt of a hash.
	SecretID string `json:"secret_id,omitempty"`
}

// SameForm reports whether two masks differ at most in their secrets.
func (m Mask) SameForm(other Mask) bool {
	m.SecretID = other.SecretID
	return m == other
}

// Masks returns the mask of each column that the topic does not have as it is, in a new map.
func (t *Table) Masks() map[string]Mask {
	masks := make(map[string]Mask, len(t.Hashed)+len(t.Masked))
	maps.Copy(masks, t.Masked)
	for _, name := range t.Hashed {
		masks[name] = Mask{Method: KeyedHash, SecretID: t.HashKeyID}
	}
	return masks
}

// MaskedColumns returns the names of those columns, sorted.
func (t *Table) MaskedColumns() []string { return slices.Sorted(maps.Keys(t.Masks())) }

// SetMasks stores the masks of those of the published columns that have one.
func (t *Table) SetMasks(columns []string, masks map[string]Mask) {
	t.Hashed, t.HashKeyID, t.Masked = nil, "", nil
	for _, name := range columns {
		switch mask, masked := masks[name]; {
		case !masked:
		case mask.Method == KeyedHash:
			t.Hashed, t.HashKeyID = append(t.Hashed, name), mask.SecretID
		case t.Masked == nil:
			t.Masked = map[string]Mask{name: mask}
		default:
			t.Masked[name] = mask
		}
	}
}
