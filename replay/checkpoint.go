package replay

import (
	"encoding/json"

	"github.com/ctcast/ctcast/internal/consumer/topicreader"
)

// Checkpoint is a place in a pipeline's topics. Store it as JSON.
type Checkpoint struct {
	// places is keyed by table ID.
	places map[string]place
}

// place is how far one table has been read.
type place struct {
	topicreader.Cursor
	// Reached is a position that no event read so far is beyond. It shows that a table is
	// ahead of a cut. The first release did not store it.
	Reached string `json:"reached,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c Checkpoint) MarshalJSON() ([]byte, error) { return json.Marshal(c.places) }

// UnmarshalJSON implements json.Unmarshaler.
func (c *Checkpoint) UnmarshalJSON(text []byte) error {
	c.places = nil
	return json.Unmarshal(text, &c.places)
}
