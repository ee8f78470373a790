package selection

import (
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/schema"
)

// mergeOutbox decides whether the table is an outbox, and returns the entries that may set
// its key and topic. An outbox has neither, so it passes over those of broader entries.
func (s *Settings) mergeOutbox(entries []entry) []entry {
	chosen := decide(s, entries, "outbox", func(e entry) *schema.Outbox { return e.Outbox })
	s.Outbox = chosen.Outbox
	if s.Outbox == nil {
		return entries
	}
	for _, e := range entries {
		isMeantForIt := e.Outbox != nil || e.outranks(chosen)
		if problem := e.unfitForOutbox(); problem != "" && isMeantForIt {
			s.refuse(fault.Misconfiguredf("it is an outbox, and entry %q of table-settings has %s", e.pattern, problem))
		}
	}
	if slices.Contains(s.Skip, offsets.SkipCreate) {
		s.refuse(fault.Misconfiguredf("it is an outbox, which sends only inserts, and `skip` leaves those out; set `skip: []` beside its `outbox` under table-settings"))
	}
	return nil
}

// unfitForOutbox names a setting that cannot apply to messages, with a remedy, or returns "".
func (s TableSettings) unfitForOutbox() string {
	switch {
	case s.Key != nil || s.Topic != "":
		return "a `key` or `topic`, which do not apply to messages; move them under `outbox`"
	case s.KeyUniqueness != "":
		return "`key-uniqueness`; remove it, as any number of messages may have one key"
	case s.BareKey != nil && !*s.BareKey:
		return "`bare-key: false`; remove it, as a message's key is always the bare value of one column"
	case s.SharedTopic != nil && *s.SharedTopic, s.Origin+s.OriginField != "":
		return "`shared-topic`, `origin` or `origin-field`; remove them, as others may always write to an outbox's topics"
	}
	return ""
}
