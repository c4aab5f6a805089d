#!/bin/sh
# Makes the project that startproject writes, set for production, with 300 users and an administrator.
set -eu
python3 -m venv venv
venv/bin/pip install --quiet -r requirements.txt
venv/bin/django-admin startproject project .
printf '\nDEBUG = False\nALLOWED_HOSTS = ["127.0.0.1", "localhost"]\n' >>project/settings.py
venv/bin/python manage.py migrate --verbosity 0
venv/bin/python manage.py shell --verbosity 0 --command '
import os
from django.contrib.auth.models import User
User.objects.create_superuser("admin", password=os.environ["ADMIN_PASSWORD"])
User.objects.bulk_create(User(username=f"user{i}", email=f"user{i}@example.com", is_staff=i % 7 == 0) for i in range(1, 301))
'
