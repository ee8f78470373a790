package security_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestWaitNeedsEachOfItsACLsAndNoOther(t *testing.T) {
	t.Parallel()
	r := rig.NewSecured(t)
	r.Stream()
	last, group := r.AwaitEvents("dbo.users", 1)[0].Record, r.Name+"-billing"
	var consumed kadm.Offsets
	consumed.AddOffset(last.Topic, last.Partition, last.Offset+1, -1)
	r.Must(r.Admin.CommitAllOffsets(t.Context(), group, consumed))
	as := func(user string, acls ...rig.ACL) harness.Result {
		return r.Run(append([]string{"wait", "--consumer-group", group}, r.Login(user, acls...)...)...)
	}
	onTopics := slices.Concat(rig.OnTopic(r.OffsetsTopic(), aclRead), rig.OnTopic(requestsTopic(r), aclWrite), rig.OnTopic(last.Topic, aclRead))
	onGroup := rig.ACL{Operation: kmsg.ACLOperationDescribe, Kind: kmsg.ACLResourceTypeGroup, Name: group}
	rig.WantExit(t, as("all", append(onTopics, onGroup)...), 0)
	wantNamed(t, as("no-group", onTopics...), onGroup)
	for i, missing := range onTopics {
		wantNamed(t, as(fmt.Sprint("without-", i), append(without(onTopics, i), onGroup)...), missing)
	}
}
