//go:build !nocloud

package store

import (
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

type s3Bucket struct {
	client     *s3.Client
	name       *string
	encryption types.ServerSideEncryption
	kmsKey     *string
}

func (b s3Bucket) put(ctx context.Context, key string, content *io.SectionReader, mode putMode) error {
	request := &s3.PutObjectInput{
		Bucket: b.name, Key: &key, Body: content, ContentType: new(contentType),
		ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
	}
	if mode == ifAbsent {
		request.IfNoneMatch = new("*")
	}
	_, err := b.client.PutObject(ctx, request)
	return err
}

func (b s3Bucket) get(ctx context.Context, key string, part span) (io.ReadCloser, error) {
	reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: b.name, Key: &key, Range: unlessEmpty(part.header())})
	if err != nil {
		return nil, err
	}
	return replyBody{reply.Body}, nil
}

func (b s3Bucket) stat(ctx context.Context, key string) (Entry, error) {
	reply, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: &key})
	if err != nil {
		return Entry{}, err
	}
	return Entry{Modified: valueOf(reply.LastModified), Size: valueOf(reply.ContentLength), Version: unquoted(valueOf(reply.ETag))}, nil
}

func (b s3Bucket) list(ctx context.Context, query listQuery) (page []Entry, next string, err error) {
	reply, err := b.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket: b.name, Prefix: unlessEmpty(query.prefix), Delimiter: new("/"),
		StartAfter: unlessEmpty(query.start), ContinuationToken: unlessEmpty(query.token), MaxKeys: unlessEmpty(query.pageSize),
	})
	if err != nil {
		return nil, "", err
	}
	for _, object := range reply.Contents {
		page = append(page, Entry{
			Name: valueOf(object.Key), Modified: valueOf(object.LastModified), Size: valueOf(object.Size), Version: unquoted(valueOf(object.ETag)),
		})
	}
	for _, folder := range reply.CommonPrefixes {
		page = append(page, Entry{Name: valueOf(folder.Prefix), Folder: true})
	}
	if valueOf(reply.IsTruncated) {
		next = valueOf(reply.NextContinuationToken)
	}
	return page, next, nil
}

func (b s3Bucket) remove(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &key})
	return err
}

func unlessEmpty[T comparable](value T) *T {
	var empty T
	if value == empty {
		return nil
	}
	return &value
}
