// Package txlog reads and writes the transaction log of a Delta table: its
// commits, its checkpoints, and the removal of what neither needs any more. It
// knows nothing of rows.
package txlog

import (
	"strconv"
	"time"
)

// Action is one line of a commit, or one row of a checkpoint. One field is set.
type Action struct {
	CommitInfo *CommitInfo `json:"commitInfo,omitempty" parquet:"-"`
	Protocol   *Protocol   `json:"protocol,omitempty" parquet:"protocol,optional"`
	Metadata   *Metadata   `json:"metaData,omitempty" parquet:"metaData,optional"`
	Txn        *Txn        `json:"txn,omitempty" parquet:"txn,optional"`
	Add        *Add        `json:"add,omitempty" parquet:"add,optional"`
	Remove     *Remove     `json:"remove,omitempty" parquet:"remove,optional"`
	Domain     *Domain     `json:"domainMetadata,omitempty" parquet:"domainMetadata,optional"`
	Sidecar    *Sidecar    `json:"sidecar,omitempty" parquet:"-"`
}

// CommitInfo describes a commit to people.
type CommitInfo struct {
	Timestamp  int64             `json:"timestamp"`
	Operation  string            `json:"operation"`
	Parameters map[string]string `json:"operationParameters"`
	Metrics    map[string]string `json:"operationMetrics,omitempty"`
	Engine     string            `json:"engineInfo"`
	// ID makes the bytes of every commit unique, so that a writer knows its own.
	ID string `json:"txnId"`
}

// UnmarshalJSON ignores the content, which other writers shape as they like.
func (*CommitInfo) UnmarshalJSON([]byte) error { return nil }

// Protocol says what readers and writers of the table must implement.
type Protocol struct {
	Reader         int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	Writer         int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures,omitzero" parquet:"readerFeatures,optional,list"`
	WriterFeatures []string `json:"writerFeatures,omitzero" parquet:"writerFeatures,optional,list"`
}

// Metadata is the table's definition. A new one replaces the old one whole.
type Metadata struct {
	ID          string            `json:"id" parquet:"id"`
	Name        string            `json:"name,omitempty" parquet:"name,optional"`
	Description string            `json:"description,omitempty" parquet:"description,optional"`
	Format      Format            `json:"format" parquet:"format"`
	Schema      string            `json:"schemaString" parquet:"schemaString"`
	Partitions  []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	Properties  map[string]string `json:"configuration" parquet:"configuration"`
	Created     int64             `json:"createdTime,omitempty" parquet:"createdTime,optional"`
}

// Format names the format of the data files.
type Format struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

// Txn is an application's progress. The log keeps the latest for each AppID.
type Txn struct {
	AppID       string `json:"appId" parquet:"appId"`
	Version     int64  `json:"version" parquet:"version"`
	LastUpdated int64  `json:"lastUpdated,omitempty" parquet:"lastUpdated,optional"`
}

// Add makes a data file part of the table.
type Add struct {
	// Path is a URI, relative to the table's folder.
	Path       string            `json:"path" parquet:"path"`
	Partition  map[string]string `json:"partitionValues" parquet:"partitionValues"`
	Size       int64             `json:"size" parquet:"size"`
	Modified   int64             `json:"modificationTime" parquet:"modificationTime"`
	DataChange bool              `json:"dataChange" parquet:"dataChange"`
	Stats      string            `json:"stats,omitempty" parquet:"stats,optional"`
	Tags       map[string]string `json:"tags,omitempty" parquet:"tags,optional"`
	// The rest is set only in tables that list the feature.
	Vector     *DeletionVector `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`
	BaseRowID  *int64          `json:"baseRowId,omitempty" parquet:"baseRowId,optional"`
	RowVersion *int64          `json:"defaultRowCommitVersion,omitempty" parquet:"defaultRowCommitVersion,optional"`
	Clustering string          `json:"clusteringProvider,omitempty" parquet:"clusteringProvider,optional"`
}

// ID tells apart the uses of one path with different deletion vectors.
func (a *Add) ID() string { return a.Path + a.Vector.id() }

// Removal returns the action that takes the file out again.
func (a *Add) Removal(now time.Time, dataChange bool) *Remove {
	return &Remove{
		Path: a.Path, Deleted: now.UnixMilli(), DataChange: dataChange, Size: a.Size,
		Vector: a.Vector, BaseRowID: a.BaseRowID, RowVersion: a.RowVersion,
	}
}

// Remove takes a data file out of the table. Older versions still need it.
type Remove struct {
	Path       string `json:"path" parquet:"path"`
	Deleted    int64  `json:"deletionTimestamp" parquet:"deletionTimestamp,optional"`
	DataChange bool   `json:"dataChange" parquet:"dataChange"`
	Size       int64  `json:"size,omitempty" parquet:"size,optional"`
	// These repeat the Add.
	Vector     *DeletionVector `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`
	BaseRowID  *int64          `json:"baseRowId,omitempty" parquet:"baseRowId,optional"`
	RowVersion *int64          `json:"defaultRowCommitVersion,omitempty" parquet:"defaultRowCommitVersion,optional"`
}

func (r *Remove) id() string { return r.Path + r.Vector.id() }

// DeletionVector says where the list of a file's deleted rows is.
type DeletionVector struct {
	Storage string `json:"storageType" parquet:"storageType"`
	Place   string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset  *int32 `json:"offset,omitempty" parquet:"offset,optional"`
	Size    int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	Rows    int64  `json:"cardinality" parquet:"cardinality"`
}

func (v *DeletionVector) id() string {
	if v == nil {
		return ""
	}
	id := " " + v.Storage + v.Place // A path has no space.
	if v.Offset != nil {
		id += "@" + strconv.Itoa(int(*v.Offset))
	}
	return id
}

// Domain is the configuration of a feature or an application. The log keeps the latest for each Name.
type Domain struct {
	Name          string `json:"domain" parquet:"domain"`
	Configuration string `json:"configuration" parquet:"configuration"`
	Removed       bool   `json:"removed" parquet:"removed"`
}

// Sidecar names a file with more of a V2 checkpoint's actions.
type Sidecar struct {
	Path string `json:"path"`
}
