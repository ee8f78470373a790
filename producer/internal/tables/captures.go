package tables

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/source"
)

// Captures answers questions about a table's change tables, as the source last listed them.
type Captures struct{ t *Table }

// Captures returns that view of the table.
func (t *Table) Captures() Captures { return Captures{t} }

// InUse returns the capture that the table's record names, or nil if that is gone.
func (c Captures) InUse() *source.Capture {
	return c.newest(func(capture *source.Capture) bool { return capture.ID == c.t.record.Capture.ID })
}

// Wanted returns the pinned capture, or else the newest. The table must have an origin.
func (c Captures) Wanted() (*source.Capture, error) {
	if c.t.settings.CaptureInstance != "" {
		return c.pinned()
	}
	all := c.t.origin.Captures
	return &all[len(all)-1], nil
}

// StartingAt returns the capture with which the table would start at a position: the
// pinned one, the one in use, the newest that covers the position, or else the oldest.
func (c Captures) StartingAt(at source.Position) (*source.Capture, error) {
	if c.t.settings.CaptureInstance != "" {
		return c.pinned()
	}
	if inUse := c.InUse(); inUse != nil && inUse.Covers(at) {
		return inUse, nil
	}
	covering := c.newest(func(capture *source.Capture) bool { return capture.Covers(at) })
	return cmp.Or(covering, &c.t.origin.Captures[0]), nil
}

func (c Captures) pinned() (*source.Capture, error) {
	name := c.t.settings.CaptureInstance
	capture := cmp.Or(
		c.newest(func(capture *source.Capture) bool { return capture.Name == name }),
		c.newest(func(capture *source.Capture) bool { return strings.EqualFold(capture.Name, name) }),
	)
	if capture == nil {
		return nil, fault.Misconfiguredf("it has no capture instance %q; correct or remove `capture-instance` under table-settings", name)
	}
	return capture, nil
}

// newest returns the newest capture that matches, or nil.
func (c Captures) newest(matches func(*source.Capture) bool) *source.Capture {
	if c.t.origin == nil {
		return nil
	}
	all := c.t.origin.Captures
	for i := range slices.Backward(all) {
		if matches(&all[i]) {
			return &all[i]
		}
	}
	return nil
}
