name: crab

services:
  crab:
    build: .
    image: crab
    # Reaps what tools leave behind.
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - home:/data

volumes:
  home:
