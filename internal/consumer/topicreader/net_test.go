package topicreader

import (
	"testing"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func TestNetKeepsAValueThatTheNextEventLacksAcrossAChangeOfType(t *testing.T) {
	update := func(kind source.Kind, value source.Value) *Event {
		columns := []schema.Column{{Column: source.Column{Kind: kind}, Field: "a"}}
		return &Event{Table: &Table{}, RawKey: "k", Message: &schema.Message{Op: source.Update, Columns: columns, After: source.Row{value}}}
	}
	supplied, lacking := source.Value{State: source.Present, Int: 7}, source.Value{State: source.Unavailable}
	if net := Net([]*Event{update(source.Int32, supplied), update(source.Int32, lacking)}); len(net) != 1 || net[0].After[0].Int != 7 {
		t.Errorf("one type should come to one event with the value; got %d", len(net))
	}
	net := Net([]*Event{update(source.Int32, supplied), update(source.Text, lacking), update(source.Text, lacking)})
	if len(net) != 2 || net[0].After[0].Int != 7 || !net[1].Lacks() {
		t.Errorf("two types should come to the event with the value and the last; got %d", len(net))
	}
}
