package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// protocol is the name of our assignor. Kafka keeps out members that lack it.
const protocol = "ctcast"

var errForeignGroup = errors.New("it belongs to consumers of another program")

// seat is one membership in a group. It sends the group's requests itself, as a
// consumer would fetch, wait for its topics to exist, and drop its share when
// the coordinator is away. Each pipeline stands as its offsets topic, so that
// Kafka's own tools show who has which.
type seat struct {
	group   string
	timeout time.Duration
	opts    []kgo.Opt

	client     *kgo.Client
	memberID   string
	generation int32
}

func (s *seat) connect(ctx context.Context) (err error) {
	if s.client == nil {
		s.client, err = kafka.Connect(ctx, s.opts, kgo.RequestRetries(1))
	}
	return err
}

// disconnect also forgets the coordinator, whose broker may be gone.
func (s *seat) disconnect() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}

// checkUnused finds consumers that are stopped, whom a member would lock out.
func (s *seat) checkUnused(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = s.group
	response, err := request.RequestWith(ctx, s.client)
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
func (s *seat) join(ctx context.Context, own offer) ([]string, error) {
	// The coordinator waits one timeout for the members, and one for the leader.
	ctx, cancel := context.WithTimeout(ctx, 3*s.timeout)
	defer cancel()
	userData, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	metadata := kmsg.ConsumerMemberMetadata{UserData: userData}
	for _, pipeline := range own.Pipelines {
		metadata.Topics = append(metadata.Topics, offsets.Topic(pipeline))
	}
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.ProtocolType = s.group, s.memberID, "consumer"
	request.SessionTimeoutMillis = int32(s.timeout.Milliseconds())
	request.RebalanceTimeoutMillis = request.SessionTimeoutMillis
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocol, Metadata: metadata.AppendTo(nil)}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return nil, err
	}
	if err = s.outcome(response.ErrorCode); err == nil || errors.Is(err, kerr.MemberIDRequired) {
		s.memberID, s.generation = response.MemberID, response.Generation
	}
	if err != nil {
		return nil, err
	}
	topics, err := s.sync(ctx, assignments(response.Members))
	return slices.DeleteFunc(slices.Clone(own.Pipelines), func(p string) bool { return !slices.Contains(topics, offsets.Topic(p)) }), err
}

// assignments is the leader's work. Only the leader is told of the members.
func assignments(members []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment {
	offers := make(map[string]offer)
	for _, member := range members {
		var metadata kmsg.ConsumerMemberMetadata
		var theirs offer
		if metadata.ReadFrom(member.ProtocolMetadata) == nil && json.Unmarshal(metadata.UserData, &theirs) == nil {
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

func (s *seat) sync(ctx context.Context, all []kmsg.SyncGroupRequestGroupAssignment) (topics []string, _ error) {
	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.MemberID, request.Generation = s.group, s.memberID, s.generation
	request.ProtocolType, request.Protocol, request.GroupAssignment = new("consumer"), new(protocol), all
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return nil, err
	}
	if err := s.outcome(response.ErrorCode); err != nil {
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
func (s *seat) heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout/3)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.Generation = s.group, s.memberID, s.generation
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	return s.outcome(response.ErrorCode)
}

// leave spares the others the wait for this member's timeout.
func (s *seat) leave(ctx context.Context) error {
	if s.memberID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout/3)
	defer cancel()
	if err := s.connect(ctx); err != nil {
		return err
	}
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = s.group, s.memberID
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: s.memberID}}
	_, err := request.RequestWith(ctx, s.client)
	return err
}

func (s *seat) outcome(code int16) error {
	if code == kerr.UnknownMemberID.Code {
		s.memberID = ""
	}
	return kerr.ErrorForCode(code)
}

// callsForJoin reports whether an error is only the protocol's way to ask for one.
func callsForJoin(err error) bool {
	return errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.MemberIDRequired) ||
		errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration)
}
