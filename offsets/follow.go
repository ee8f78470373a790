package offsets

// Follow settles whether the topic of a renamed table goes with the table or with
// its first name. Request.To is FollowName or FollowTable.
const Follow Action = "follow"

// What a topic can follow.
const (
	FollowName  = "name"
	FollowTable = "table"
)
