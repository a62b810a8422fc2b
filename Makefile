# Static programs run on any Lambda runtime. Tests are built alike, so that they share the build cache.
export CGO_ENABLED := 0

PROGRAMS := $(filter-out cli,$(notdir $(wildcard functions/*)))
BUILT := build/couchbell build/couchbell-dev $(PROGRAMS:%=build/%)
VERSION ?= $(patsubst v%,%,$(shell git describe --tags --always --dirty 2>/dev/null || echo dev))
PREFIX ?= $(HOME)/.local
DIST ?= dist
# Without a commit's id in it, a program that has not changed is not deployed again.
BUILD = go build -buildvcs=false -ldflags='-s $(1)'

LINT_VERSION := v2.15.0
LINT := .tools/$(LINT_VERSION)/golangci-lint
LAMBDA_EMULATOR := .tools/aws-lambda-rie
ACTIONLINT := .tools/actionlint/bin/actionlint
MOTO := .tools/moto/bin/moto_server
NPX := CDK_DISABLE_CLI_TELEMETRY=true npx --yes --package aws-cdk@2.1149.0
# Several CouchDBs run at once, and each wastes less time with few threads. Vetting is part of lint.
TEST := AWS_ENDPOINT_URL= ERL_FLAGS='+S 1 +SDcpu 1 +SDio 3' go test -count=1 -vet=off -parallel 4 -timeout 20m
SLOW_TESTS := TestConsole|TestCluster|TestChaos/aws|TestAReleaseRuns|TestTheCheckpointAdvances

.DEFAULT_GOAL := help
.PHONY: help build dev demo test test-race test-other-engine test-slow test-postfix chaos bench soak lint lint-workflow format manual clean install dist FORCE
.PHONY: build-aws synth deploy destroy cdk localstack test-localstack deploy-localstack test-moto

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## /{printf "  make %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

# --- On this machine

build: $(PROGRAMS:%=build/%/bootstrap) build/couchbell build/couchbell-dev ## Build every program into build/

# Go knows better than make what is out of date.
build/%/bootstrap: FORCE
	@$(call BUILD) -o $@ ./functions/$*

build/couchbell: FORCE
	@$(call BUILD,-X main.version=$(VERSION)) -o $@ ./functions/cli

build/couchbell-dev: FORCE
	@$(call BUILD) -o $@ ./localstack/cmd/couchbell-dev

dev: build ## Run the local stack until Ctrl-C
	@exec build/couchbell dev

demo: build ## Run a command and send an email on a throwaway stack
	@exec build/couchbell demo

test: build $(LAMBDA_EMULATOR) ## Run the tests, against real CouchDB and the real programs; .ci/run adds every other test- target that needs no Docker
	$(TEST) -skip '$(SLOW_TESTS)' ./...

test-race: ## Run the tests of the worker and the actions under the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -count=1 -race ./shared/engine/worker ./shared/engine/memqueue ./shared/actions/...

test-postfix: ## Send mail through a private Postfix on loopback, which needs root
	go test -count=1 -tags postfix -run Postfix ./shared/actions/email/smtp

$(LAMBDA_EMULATOR):
	GOBIN=$(abspath $(@D)) go install github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d

test-other-engine: build ## Run each end-to-end test on the engine that make test does not give it: serve, or the emulated stack
	$(TEST) ./localstack/e2e -args -other-engine

test-slow: build ## Run what make test leaves out: the console, three CouchDB nodes, faults on the emulated stack, packaging and a long backlog
	$(TEST) -run '$(SLOW_TESTS)' ./localstack/chaos ./localstack/e2e

chaos: build ## Kill and cut off every part under load, and count what was lost or repeated
	go test -count=1 -timeout 3h -v -run '^TestChaos/$(PART)' ./localstack/chaos -args -chaos.full $(CHAOS)

bench: build ## Measure speed; docs/internals/performance.md has the figures
	go test -run '^$$' -bench '$(or $(PART),.)' $(if $(PART),,-skip Soak) -benchtime 3x -timeout 2h ./localstack/bench -args $(BENCH)
	go test -p 1 -run '^$$' -bench '$(or $(PART),.)' -timeout 30m ./shared/couch ./shared/templates/registry ./shared/store/history
	go test -run '^$$' -bench '$(or $(PART),.)' -benchtime 1x -timeout 30m ./shared/engine/feed

soak: build ## Send 1,000,000 emails through serve, which takes about an hour and a half
	go test -v -run '^$$' -bench Soak -benchtime 1x -timeout 3h ./localstack/bench -args $(BENCH)

lint: $(LINT) ## Check all code, tests too
	$(LINT) run
	npx --yes --package typescript@7.1.2 tsc -p shared/api/console

lint-workflow: $(ACTIONLINT) ## Check the GitHub Actions workflow
	$(ACTIONLINT) .github/workflows/*.yml

$(ACTIONLINT):
	micromamba create --yes --quiet --prefix $(abspath .tools/actionlint) --override-channels --channel conda-forge 'actionlint=1.7'

format: $(LINT) ## Format all code
	$(LINT) fmt

manual: ## Write the reference's tables of keys, routes and commands from the code
	go test -count=1 -run UpToDate ./functions/cli/internal/manual -args -update

$(LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean: ## Remove what was built; the local stack's data in .dev stays
	rm -rf build cdk.out dist .tools

# --- Without a checkout

install: build ## Install couchbell under PREFIX, by default ~/.local
	mkdir -p "$(PREFIX)/bin" "$(PREFIX)/lib/couchbell"
	cp -Rf $(BUILT) "$(PREFIX)/lib/couchbell"
	ln -sf ../lib/couchbell/couchbell "$(PREFIX)/bin/couchbell"

dist: OS = $(or $(GOOS),$(shell go env GOOS))
dist: ARCH = $(or $(GOARCH),$(shell go env GOARCH))
dist: RELEASE = couchbell_$(VERSION)_$(OS)_$(ARCH)
dist: build ## Pack an archive, and for Linux a .deb and an OCI image, into dist/; GOOS and GOARCH choose another platform
	mkdir -p "$(DIST)/$(RELEASE)"
	cp -Rf $(BUILT) LICENSE README.md CHANGELOG.md docs infra/release/files/couchbell.service infra/release/files/alerts.yml "$(DIST)/$(RELEASE)"
	cd "$(DIST)" && tar -czf $(RELEASE).tar.gz $(RELEASE) && rm -r $(RELEASE)
	[ $(OS) != linux ] || GOOS= GOARCH= go run ./infra/release --program build/couchbell --version $(VERSION) --arch $(ARCH) --out "$(DIST)/$(RELEASE)"

# --- On AWS

CONFIG = $(or $(COUCHBELL_CONFIG),$(wildcard couchbell.yaml))
# Only a deployment that can do no harm falls back on the example.
CONFIG_OR_EXAMPLE = $(or $(CONFIG),localstack/example/couchbell.yaml)
OWN_CONFIG = $(or $(CONFIG),$(error Put a couchbell.yaml here, or set COUCHBELL_CONFIG to one))

build-aws: $(PROGRAMS:%=build/aws/%/bootstrap) ## Build the deployed programs, for linux/arm64, into build/aws/

build/aws/%/bootstrap: FORCE
	@GOOS=linux GOARCH=arm64 $(call BUILD) -trimpath -o $@ ./functions/$*

synth: build-aws ## Write the stack into cdk.out, with no account and no Docker
	rm -rf cdk.out
	go run ./infra --config "$(CONFIG_OR_EXAMPLE)"

deploy: build/couchbell synth ## Store any missing secrets, and deploy couchbell.yaml to AWS
	build/couchbell secrets --config "$(OWN_CONFIG)"
	$(NPX) cdk deploy --app cdk.out $(ARGS)

destroy: ## Remove the stack from AWS; CouchDB and the secrets stay
	COUCHBELL_CONFIG="$(OWN_CONFIG)" $(NPX) cdk destroy $(ARGS)

cdk: ## Run the CDK's CLI, as in: make cdk ARGS=diff
	COUCHBELL_CONFIG="$(OWN_CONFIG)" $(NPX) cdk $(ARGS)

# --- On other emulators

LOCALSTACK := AWS_ENDPOINT_URL=http://127.0.0.1:4566
ON_LOCALSTACK := env -u AWS_PROFILE -u AWS_SESSION_TOKEN $(LOCALSTACK) AWS_ENDPOINT_URL_S3=http://s3.localhost.localstack.cloud:4566 \
	AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
CDKLOCAL := $(ON_LOCALSTACK) $(NPX) --package aws-cdk-local@3 cdklocal --app cdk.out
MOTO_TESTS ?= ^Test(TheExampleStack|Commands|EmailContent|EmailDelivery|Rules|Webhooks|OneMessageAtFiveWorkers)
# moto counts each recipient of a raw message twice, in the envelope and in the headers.
MOTO_FAULTS := TestEmailContent/an_email_may_have_50

localstack: ## Start CouchDB and LocalStack in Docker
	docker compose -f localstack/compose.yaml up --wait

test-localstack: build localstack ## Run the end-to-end tests on LocalStack's SQS and SES
	$(LOCALSTACK) go test -count=1 -parallel 4 -timeout 30m ./localstack/e2e

deploy-localstack: build/couchbell synth localstack ## Deploy the stack to LocalStack
	$(ON_LOCALSTACK) COUCHDB_URL=http://admin:couchbell@couchdb:5984 build/couchbell secrets --config "$(CONFIG_OR_EXAMPLE)"
	$(CDKLOCAL) bootstrap
	$(CDKLOCAL) deploy --require-approval never

test-moto: build $(MOTO) ## Run the main end-to-end tests on moto's SQS and SES
	localstack/with-moto $(MOTO) go test -count=1 -parallel 4 -run '$(MOTO_TESTS)' -skip '$(MOTO_FAULTS)' ./localstack/e2e

$(MOTO):
	micromamba create --yes --quiet --prefix $(abspath .tools/moto) --override-channels --channel conda-forge 'moto=5'
