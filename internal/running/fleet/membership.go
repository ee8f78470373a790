package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// protocol is the name of our assignor. Kafka keeps out members that lack it.
const protocol = "ctcast"

var errForeignGroup = errors.New("it belongs to consumers of another program")

// membership speaks Kafka's group protocol for one member. It sends the requests itself,
// because a kgo consumer would fetch records, wait for its topics to exist, and drop
// its share whenever the coordinator is away. A pipeline appears in the protocol as
// its offsets topic, so that Kafka's own tools show which member has which.
type membership struct {
	group   string
	timeout time.Duration
	opts    []kgo.Opt

	client     *kgo.Client
	memberID   string
	generation int32
}

func (m *membership) connect(ctx context.Context) (err error) {
	if m.client == nil {
		m.client, err = kafka.Connect(ctx, m.opts, kgo.RequestRetries(1))
	}
	return err
}

// disconnect also forgets the coordinator, whose broker may be gone.
func (m *membership) disconnect() {
	if m.client != nil {
		m.client.Close()
		m.client = nil
	}
}

// checkUnused refuses a group that has committed offsets. They belong to another program's
// consumers, which could not join again while ctcast is a member.
func (m *membership) checkUnused(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = m.group
	response, err := request.RequestWith(ctx, m.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		return nil
	case err == nil && len(response.Topics) > 0:
		return fmt.Errorf("%w, which have committed offsets for topic %s", errForeignGroup, response.Topics[0].Topic)
	}
	return err
}

// join takes part in a rebalance, and returns this member's share.
func (m *membership) join(ctx context.Context, own offer) ([]string, error) {
	// The coordinator waits one timeout for the members, and one for the leader.
	ctx, cancel := context.WithTimeout(ctx, 3*m.timeout)
	defer cancel()
	metadata, err := own.encode()
	if err != nil {
		return nil, err
	}
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group = m.group
	request.MemberID = m.memberID
	request.ProtocolType = "consumer"
	request.SessionTimeoutMillis = int32(m.timeout.Milliseconds())
	request.RebalanceTimeoutMillis = request.SessionTimeoutMillis
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocol, Metadata: metadata}}
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return nil, err
	}
	err = m.outcome(response.ErrorCode)
	if err == nil || errors.Is(err, kerr.MemberIDRequired) {
		m.memberID, m.generation = response.MemberID, response.Generation
	}
	if err != nil {
		return nil, err
	}
	topics, err := m.sync(ctx, assignments(response.Members))
	notAssigned := func(pipeline string) bool { return !slices.Contains(topics, offsets.Topic(pipeline)) }
	return slices.DeleteFunc(slices.Clone(own.Pipelines), notAssigned), err
}

// assignments returns each member's share. Kafka lists the members only to the
// group's leader, so for any other member the result is empty.
func assignments(members []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment {
	offers := make(map[string]offer)
	for _, member := range members {
		if theirs, err := decodeOffer(member.ProtocolMetadata); err == nil {
			offers[member.MemberID] = theirs
		}
	}
	shares := assign(offers)
	var all []kmsg.SyncGroupRequestGroupAssignment
	for _, member := range members {
		share := kmsg.ConsumerMemberAssignment{UserData: []byte(protocol)}
		for _, pipeline := range shares[member.MemberID] {
			share.Topics = append(share.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: offsets.Topic(pipeline), Partitions: []int32{0}})
		}
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{MemberID: member.MemberID, MemberAssignment: share.AppendTo(nil)})
	}
	return all
}

func (m *membership) sync(ctx context.Context, all []kmsg.SyncGroupRequestGroupAssignment) (topics []string, _ error) {
	request := kmsg.NewPtrSyncGroupRequest()
	request.Group = m.group
	request.MemberID = m.memberID
	request.Generation = m.generation
	request.ProtocolType = new("consumer")
	request.Protocol = new(protocol)
	request.GroupAssignment = all
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return nil, err
	}
	if err := m.outcome(response.ErrorCode); err != nil {
		return nil, err
	}
	// A group on Kafka 4's consumer protocol lets anyone in, and assigns by itself.
	var share kmsg.ConsumerMemberAssignment
	if share.ReadFrom(response.MemberAssignment) != nil || string(share.UserData) != protocol {
		return nil, errForeignGroup
	}
	for _, topic := range share.Topics {
		topics = append(topics, topic.Topic)
	}
	return topics, nil
}

// heartbeat returns nil if the last share still stands.
func (m *membership) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.timeout/3)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group = m.group
	request.MemberID = m.memberID
	request.Generation = m.generation
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	return m.outcome(response.ErrorCode)
}

// leave tells the group at once, so that the others need not wait for this member's timeout.
func (m *membership) leave(ctx context.Context) error {
	if m.memberID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout/3)
	defer cancel()
	if err := m.connect(ctx); err != nil {
		return err
	}
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = m.group, m.memberID
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: m.memberID}}
	_, err := request.RequestWith(ctx, m.client)
	return err
}

// outcome turns a response's code into an error, and forgets an id that the group has dropped.
func (m *membership) outcome(code int16) error {
	if code == kerr.UnknownMemberID.Code {
		m.memberID = ""
	}
	return kerr.ErrorForCode(code)
}

// callsForJoin reports whether an error only means that the member must join again.
func callsForJoin(err error) bool {
	return errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.MemberIDRequired) ||
		errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration)
}
