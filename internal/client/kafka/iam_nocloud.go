//go:build nocloud

package kafka

import "errors"

func iamLogin() (*login, error) {
	return nil, errors.New("this build of ctcast has no --kafka-sasl msk-iam; build it without the nocloud tag")
}
