version: v2
clean: true
inputs:
  - directory: ../../proto
    paths:
      - ../../proto/guandan/v1/ladder_service.proto
      - ../../proto/guandan/v1/match_service.proto
      - ../../proto/guandan/v1/tournament_service.proto
plugins:
  - local: protoc-gen-es
    out: generated
    include_imports: true
    opt: target=ts
