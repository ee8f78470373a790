package statelog

import (
	"testing"

	"github.com/ctcast/ctcast/offsets"
)

func TestARecreatedRequestsTopicDoesNotLookCarriedOut(t *testing.T) {
	before := offsets.Pipeline{NextRequest: 9, RequestsID: "old"}
	if HasPassed(before, before, 0) {
		t.Error("request 0 passed although the state has not changed")
	}
	if !HasPassed(offsets.Pipeline{NextRequest: 1, RequestsID: "new"}, before, 0) {
		t.Error("request 0 of the new topic did not pass")
	}
}
