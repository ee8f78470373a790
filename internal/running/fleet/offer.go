package fleet

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/offsets"
)

// offer is what a member tells its group when it joins. During an upgrade, other
// releases read it too.
type offer struct {
	// Pipelines are the ones that the member has settings for.
	Pipelines []string `json:"pipelines"`
	// Holds are the pipelines that it runs or is still stopping, as of the group's Generation.
	Holds      []string `json:"holds,omitempty"`
	Generation int32    `json:"generation"`
	// FailedAgo has the milliseconds since it gave up on a pipeline. It is an age and
	// not a time, so that the members' clocks need not agree.
	FailedAgo map[string]int64 `json:"failed_ms_ago,omitempty"`
}

// mostPlain is the number of pipelines up to which every release can read an offer.
const mostPlain = 200

// encode returns the offer as a consumer's metadata. Kafka stores those of all members in
// one record, of 1 MB by default, so a long one is compressed and subscribes to no topics.
func (o offer) encode() ([]byte, error) {
	plain, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	metadata := kmsg.ConsumerMemberMetadata{UserData: plain}
	if len(o.Pipelines) <= mostPlain {
		for _, pipeline := range o.Pipelines {
			metadata.Topics = append(metadata.Topics, offsets.Topic(pipeline))
		}
		return metadata.AppendTo(nil), nil
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err = writer.Write(plain)
	err = errors.Join(err, writer.Close())
	metadata.UserData = compressed.Bytes()
	return metadata.AppendTo(nil), err
}

func decodeOffer(encoded []byte) (o offer, _ error) {
	const mostBytes = 16 << 20
	var metadata kmsg.ConsumerMemberMetadata
	if err := metadata.ReadFrom(encoded); err != nil {
		return o, err
	}
	if bytes.HasPrefix(metadata.UserData, []byte("{")) {
		err := json.Unmarshal(metadata.UserData, &o)
		return o, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(metadata.UserData))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(reader, mostBytes)).Decode(&o)
	}
	return o, err
}
